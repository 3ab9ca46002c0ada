package testenv_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"stockgate/internal/testenv"
)

func TestRedisComesBackEmptyOnTheSameAddress(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	client := server.Client()
	if err := client.Set(t.Context(), "k", "v", 0).Err(); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	if listening(server.Addr) {
		t.Fatal("a stopped server still listens")
	}
	server.Start()
	if keys, err := client.DBSize(t.Context()).Result(); err != nil || keys != 0 {
		t.Fatalf("after a restart: %d keys, error %v; want none", keys, err)
	}
}

func TestEachDatabaseIsEmpty(t *testing.T) {
	t.Parallel()
	for _, dsn := range []string{testenv.MySQL(t), testenv.MySQL(t), testenv.MariaDB(t), testenv.MariaDB(t)} {
		if _, err := testenv.OpenDB(t, dsn).Exec("CREATE TABLE only_once (id INT)"); err != nil {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}

func TestServersDieWithAKilledTestProcess(t *testing.T) {
	const victim = "TESTENV_VICTIM"
	if os.Getenv(victim) != "" {
		fmt.Println(testenv.Redis(t).Addr)
		testenv.Eventually(t, "the parent's signal", func() bool { return false })
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), victim+"=1", "TMPDIR="+t.TempDir())
	child := testenv.StartCommand(t, cmd)
	child.Await("the server's address", func() bool { return strings.HasSuffix(child.Output(), "\n") })
	addr := strings.TrimSpace(child.Output())
	if !listening(addr) {
		t.Fatalf("nothing listens on %q", addr)
	}
	child.Signal(syscall.SIGKILL)
	testenv.Eventually(t, "the server to end", func() bool { return !listening(addr) })
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}
