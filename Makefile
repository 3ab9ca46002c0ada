# make test ARGS='-run Restock ./bench/e2e'    make bench ARGS='-quick -rows flood'
.PHONY: build test test-shops lint bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/...

# The programs that black-box tests drive get the race detector too.
test:
	@scripts/install test
	go build -race -o bin/race/ ./cmd/... ./internal/testenv/withservers
	STOCKGATE_TEST_BIN='$(CURDIR)/bin/race' GORACE=atexit_sleep_ms=0 \
		bin/race/withservers go test -race -count=1 $(or $(ARGS),./...)

# Real Vendure and Medusa behind the files in configs/. It takes some minutes.
test-shops: build
	@scripts/install shops
	STOCKGATE_TEST_BIN='$(CURDIR)/bin' go test -tags shops -count=1 -timeout 30m -v ./bench/shops -run Real $(ARGS)

lint:
	@scripts/install lint
	"$$(scripts/locate golangci-lint)" run ./...
	go vet ./...

bench: build
	@scripts/install bench
	STOCKGATE_TEST_BIN='$(CURDIR)/bin' go run ./bench $(ARGS)
