package redispipe

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockgate/internal/testenv"
)

func TestMistakesInAURLNeverShowThePassword(t *testing.T) {
	for _, url := range []string{
		"localhost:6379",
		"http://:hunter2@localhost",
		"redis://:hunter2@localhost:port",
		"redis://:hunter2@localhost/first",
		"redis://:12/hunter2@localhost",
		"redis://:12?hunter2@localhost",
		"redis://:12#hunter2@localhost",
		"redis://:%zzhunter2@localhost",
		"redis://:hunter2@localhost?colour=red",
		"redis://:hunter2@localhost?addr=nowhere",
		"redis://localhost?master_name=shop&password=hunter2&replica_only=true",
	} {
		if err := CheckURL(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAURLWithSeveralNodesIsACluster(t *testing.T) {
	first := "redis://" + testenv.FreeAddr(t)
	for url, want := range map[string]bool{first: false, first + "?cluster=true": true, first + "?addr=" + testenv.FreeAddr(t): true} {
		if got := open(t, url, patient).Sharded(); got != want {
			t.Errorf("%s: sharded = %v", url, got)
		}
	}
}

func write(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	addr := testenv.FreeAddr(t)
	_, port, _ := strings.Cut(addr, ":")
	testenv.Redis(t, "--tls-port", port, "--tls-auth-clients", "no", "--requirepass", "p@ss",
		"--tls-cert-file", write(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		"--tls-key-file", write(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	url := "rediss://:p%40ss@" + addr
	trusting := open(t, url+"?skip_verify=true", patient)
	testenv.Eventually(t, "a script over TLS", func() bool { return count(background, trusting) == nil })
	if err := count(background, open(t, url, patient)); err == nil {
		t.Error("a certificate that nobody vouches for was accepted")
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary := testenv.Redis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := strings.Cut(primary.Addr, ":")
	replica := testenv.Redis(t, "--replicaof", host, port)
	promoted := replica.Client()
	testenv.Eventually(t, "the replica to follow", func() bool {
		return promoted.InfoMap(background, "replication").Item("Replication", "master_link_status") == "up"
	})

	addr := testenv.FreeAddr(t)
	_, sentinelPort, _ := strings.Cut(addr, ":")
	config := fmt.Sprintf("bind %s\nport %s\nsentinel monitor shop %s %s 1\nsentinel down-after-milliseconds shop 1000\nsentinel failover-timeout shop 3000\n", host, sentinelPort, host, port)
	sentinel := testenv.Start(t, testenv.Tool(t, "redis-server"), write(t, "sentinel.conf", []byte(config)), "--sentinel")
	sentinel.Await("the sentinel to find the replica", func() bool { return strings.Contains(sentinel.Output(), "+slave") })

	p := open(t, "redis://"+addr+"?master_name=shop", Options{})
	testenv.Eventually(t, "a script on the primary", func() bool { return count(background, p) == nil })
	primary.Stop()
	testenv.Eventually(t, "a script on the new primary", func() bool { return add.Run(background, p, []string{"after"}, 0).Err() == nil })
	if promoted.Exists(background, "after").Val() != 1 {
		t.Error("the script did not run on the promoted replica")
	}
}
