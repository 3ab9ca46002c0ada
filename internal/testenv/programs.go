package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Tool returns the path of an installed program such as nginx, and fails the
// test if there is none.
func Tool(tb TB, name string) string {
	tb.Helper()
	path, err := findTool(name)
	must(tb, err)
	return path
}

// findTool looks where scripts/install does: in its cache, on PATH, and in
// /usr/sbin, which an ordinary user's PATH leaves out.
func findTool(name string) (string, error) {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	cached, err := filepath.Glob(filepath.Join(cache, "stockgate", "*", "bin", name))
	if err != nil {
		return "", err
	}
	for _, candidate := range append(cached, name, "/usr/sbin/"+name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: `make test` obtains what the tests need, and `make bench` what the benchmark needs", name)
}

var (
	buildDir = sync.OnceValues(scratchDir)
	building sync.Mutex
)

// Program returns the path of "stockgate" or "stockd": the one in the directory
// that STOCKGATE_TEST_BIN names, or else one built now from this source tree.
func Program(tb TB, name string) string {
	tb.Helper()
	if dir := os.Getenv("STOCKGATE_TEST_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	dir, err := buildDir()
	must(tb, err)
	path := filepath.Join(dir, name)

	building.Lock()
	defer building.Unlock()
	if _, err := os.Stat(path); err != nil {
		must(tb, run("go", "build", "-o", path, "stockgate/cmd/"+name))
	}
	return path
}

func run(path string, args ...string) error {
	cmd := exec.Command(path, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
