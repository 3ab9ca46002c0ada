# make test ARGS='-run Restock ./bench/e2e'    make bench ARGS='-quick -rows flood'
.PHONY: build test test-shops lint bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/...

# The programs that black-box tests drive get the race detector too.
test:
	@scripts/install test
	go build -race -o bin/race/ ./cmd/... ./internal/testenv/withservers
	STOCKGATE_TEST_BIN='$(CURDIR)/bin/race' GORACE=atexit_sleep_ms=0 \
		bin/race/withservers go test -race -vet=off -count=1 -timeout 20m $(or $(ARGS),./...)

# Real Vendure and Medusa behind the files in configs/. It takes some minutes.
test-shops: build
	@scripts/install shops
	STOCKGATE_TEST_BIN='$(CURDIR)/bin' go test -tags shops -count=1 -timeout 30m -v ./bench/shops -run Real $(ARGS)

# With -race, what is compiled here serves the tests too.
lint:
	@scripts/install lint
	GOFLAGS='-race -tags=shops' "$$(scripts/locate golangci-lint)" run ./...
	go vet -race -tags shops ./...

bench: build
	@scripts/install bench
	STOCKGATE_TEST_BIN='$(CURDIR)/bin' go run ./bench $(ARGS)
