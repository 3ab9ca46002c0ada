package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"

	"stockgate/internal/testenv"
)

func TestItLinksNoGatewayOrEmbeddedStore(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(linked), "stockgate/stockd/mysql") {
		t.Fatalf("%v: %s", err, linked)
	}
	for _, unwanted := range []string{"stockgate/gateway", "stockgate/limiter", "internal/console", "fasthttp", "sqlite", "miniredis"} {
		if strings.Contains(string(linked), unwanted) {
			t.Errorf("stockd links %s", unwanted)
		}
	}
}

func TestItWaitsForItsStoresAndDrainsOnSIGTERM(t *testing.T) {
	redis := testenv.Redis(t)
	redis.Stop()
	dsn := testenv.MySQL(t)
	parsed, _ := mysql.ParseDSN(dsn)
	database := parsed.DBName
	parsed.DBName = ""
	server := testenv.OpenDB(t, parsed.FormatDSN())
	if _, err := server.Exec("DROP DATABASE " + database); err != nil {
		t.Fatal(err)
	}

	addr, path := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "shared.yaml")
	text := fmt.Sprintf("listen: ${NOT_SET}\nredis: %s\nmysql: %s\nstockd: [http://%s]\nadmin: {token: t}\n", redis.URL, dsn, addr)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	process := testenv.Start(t, testenv.Program(t, "stockd"), "-c", path, "--listen", addr)
	status := func(path string) int {
		response, err := http.Get("http://" + addr + path)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	process.Await("the wait to be logged", func() bool { return strings.Contains(process.Output(), "waiting for the database") })
	if health, ready := status("/healthz"), status("/readyz"); health != http.StatusOK || ready != http.StatusServiceUnavailable {
		t.Fatalf("without stores: /healthz %d, /readyz %d", health, ready)
	}
	redis.Start()
	if _, err := server.Exec("CREATE DATABASE " + database); err != nil {
		t.Fatal(err)
	}
	process.Await("/readyz", func() bool { return status("/readyz") == http.StatusOK })

	// The call is inside its handler once the server asks for the body.
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const body, proceed = `{"total":5}`, "HTTP/1.1 100 Continue\r\n\r\n"
	fmt.Fprintf(conn, "PUT /v1/skus/a HTTP/1.1\r\nHost: stockd\r\nAuthorization: Bearer t\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	if _, err := io.ReadFull(conn, make([]byte, len(proceed))); err != nil {
		t.Fatal(err)
	}
	process.Signal(syscall.SIGTERM)
	process.Await("the listener to close", func() bool { return status("/healthz") == 0 })
	fmt.Fprint(conn, body)
	if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 200") {
		t.Errorf("the call in flight got %q", answer)
	}
	if err := process.Wait(); err != nil {
		t.Error(err)
	}
}
