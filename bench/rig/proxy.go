package rig

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"stockgate/internal/testenv"
)

// A ProxyKind is one of the proxies in configs/sidecar.
type ProxyKind struct {
	Name string
	// Plugin means that it reports the shop's answers, which forward-auth cannot.
	Plugin bool

	program, file string
	// plain is its config with no sidecar, with the same addresses as file.
	plain string
}

const plainNginx = `upstream shop { server 127.0.0.1:3000; keepalive 256; }
server {
  listen 127.0.0.1:8080;
  location / { proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://shop; }
}`

const plainHAProxy = `defaults
  mode http
  maxconn 2048
  timeout client 1m
  timeout server 1m
  timeout connect 2s
  http-reuse always
listen shop
  bind 127.0.0.1:8080
  server shop 127.0.0.1:3000
`

const plainTraefik = `http:
  routers: {shop: {rule: 'PathPrefix("/")', service: shop}}
  services: {shop: {loadBalancer: {servers: [{url: "http://127.0.0.1:3000"}]}}}`

const plainCaddy = `{
	admin off
}
http://:8080 {
	bind 127.0.0.1
	reverse_proxy 127.0.0.1:3000 {
		transport http {
			keepalive_idle_conns_per_host 256
		}
	}
}`

// nginxMain is the rest of nginx's config. The built-in temporary paths need root.
const nginxMain = `load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 8192; }
http {
  access_log off;
  keepalive_requests 1000000000;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  include site.conf;
}`

// ProxyKinds are the proxies that can be run here.
var ProxyKinds = []ProxyKind{
	{Name: "nginx auth_request", program: "nginx", file: "nginx-auth-request.conf", plain: plainNginx},
	{Name: "nginx plugin", Plugin: true, program: "nginx", file: "nginx-lua.conf", plain: plainNginx},
	{Name: "HAProxy plugin", Plugin: true, program: "haproxy", file: "haproxy.cfg", plain: plainHAProxy},
	{Name: "Traefik", program: "traefik", file: "traefik-routes.yaml", plain: plainTraefik},
	{Name: "Caddy", program: "caddy", file: "Caddyfile", plain: plainCaddy},
}

// ProxyConfig says where a proxy sends requests.
type ProxyConfig struct {
	Shop string // host:port
	// Sidecar is host:port. Without one, the proxy only passes requests on.
	Sidecar string
	// Edits are pairs of a text in the proxy's file and what replaces it.
	Edits []string
	CPUs  string
}

// Proxy is a running proxy.
type Proxy struct {
	*testenv.Process
	URL string
}

// Start runs the proxy from its file, with only addresses and paths changed.
func (k ProxyKind) Start(tb testenv.TB, cfg ProxyConfig) *Proxy {
	tb.Helper()
	listen, dir := testenv.FreeAddr(tb), tb.TempDir()
	_, port, _ := net.SplitHostPort(listen)
	local := strings.NewReplacer(append(cfg.Edits, ":8080", ":"+port, "127.0.0.1:3000", cfg.Shop, "127.0.0.1:8082", cfg.Sidecar,
		"127.0.0.1:8083", testenv.FreeAddr(tb), "abns@stockgate", "abns@stockgate-"+port,
		"/etc/stockgate/lua", SourcePath(tb, "lua"), "/etc/stockgate", dir)...)
	text := k.plain
	if cfg.Sidecar != "" {
		text = SidecarFile(tb, k.file)
	}
	text = local.Replace(text)

	command := []string{testenv.Tool(tb, k.program)}
	switch k.program {
	case "nginx":
		WriteFile(tb, dir, "site.conf", text)
		command = append(command, "-p", dir, "-e", "stderr", "-c", WriteFile(tb, dir, "nginx.conf", nginxMain))
	case "haproxy":
		command = append(command, "-db", "-f", WriteFile(tb, dir, k.file, text))
	case "traefik":
		WriteFile(tb, dir, k.file, text)
		command = append(command, "--configFile", WriteFile(tb, dir, "traefik.yaml", local.Replace(SidecarFile(tb, "traefik.yaml"))))
	case "caddy":
		command = append([]string{"env", "XDG_CONFIG_HOME=" + dir, "XDG_DATA_HOME=" + dir}, command[0], "run", "--config", WriteFile(tb, dir, k.file, text))
	}
	p := &Proxy{Process: StartOn(tb, cfg.CPUs, command...), URL: "http://" + listen}
	// Traefik listens before it has read its routes.
	p.Await(k.Name+" to serve a page", func() bool { return Send(http.MethodGet, p.URL+"/ready", "").Status == http.StatusOK })
	return p
}

// SidecarFile returns the text of a file in configs/sidecar.
func SidecarFile(tb testenv.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(SourcePath(tb, "configs/sidecar/"+name))
	if err != nil {
		tb.Fatalf("%v", err)
	}
	return string(text)
}

// SourcePath returns the path of a file in this source tree.
func SourcePath(tb testenv.TB, name string) string {
	tb.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return filepath.Join(dir, name)
		}
	}
	tb.Fatalf("cannot find %s: run this from inside the source tree", name)
	return ""
}
