package peers

import (
	"embed"
	"strings"
	"text/template"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

//go:embed *.conf *.cfg
var files embed.FS

var configs = template.Must(template.ParseFS(files, "*"))

// Settings fill in a proxy's config.
type Settings struct {
	Listen, Shop string // host:port
	RedisPort    string
	// Limit is the number of requests that each user and each device may make in 10 s.
	Limit int
	// Remember makes nginx keep each refusal for a second, in shared memory.
	Remember bool
}

// Shop starts an nginx that answers every request with a constant.
func Shop(tb testenv.TB, cpus, listen string) *testenv.Process {
	return nginx(tb, cpus, "shop.conf", Settings{Listen: listen})
}

// NginxLua starts the usual hand-built edge: nginx, Lua, and one Redis script call a request.
func NginxLua(tb testenv.TB, cpus string, settings Settings) *testenv.Process {
	return nginx(tb, cpus, "nginx-lua.conf", settings)
}

// HAProxy starts an HAProxy that counts in its own memory, so its limits hold on one node only.
func HAProxy(tb testenv.TB, cpus string, settings Settings) *testenv.Process {
	process := rig.StartOn(tb, cpus, testenv.Tool(tb, "haproxy"), "-db", "-f", write(tb, "haproxy.cfg", settings))
	process.AwaitListening(settings.Listen)
	return process
}

// nginx runs as one process, so that its id accounts for all of its CPU time.
func nginx(tb testenv.TB, cpus, config string, settings Settings) *testenv.Process {
	process := rig.StartOn(tb, cpus, testenv.Tool(tb, "nginx"), "-p", tb.TempDir(), "-e", "stderr",
		"-g", "daemon off; master_process off; pid nginx.pid;", "-c", write(tb, config, settings))
	process.AwaitListening(settings.Listen)
	return process
}

func write(tb testenv.TB, name string, settings Settings) (path string) {
	var text strings.Builder
	if err := configs.ExecuteTemplate(&text, name, settings); err != nil {
		tb.Fatalf("%v", err)
	}
	return rig.WriteFile(tb, tb.TempDir(), name, text.String())
}
