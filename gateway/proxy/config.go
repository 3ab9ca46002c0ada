package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stockgate/internal/setting"
)

// DefaultTimeout is the Timeout of a Config that sets none.
const DefaultTimeout = 30 * time.Second

// Config is the `upstream:` key. A zero number or duration means its default.
type Config struct {
	// Servers take every request whose host is not in Hosts.
	Servers URLs `yaml:"servers"`
	// Hosts gives a name, or a pattern like *.example.com, its own servers.
	Hosts map[string]URLs `yaml:"hosts"`
	// Health is the path that health checks get. Without it they only connect.
	Health         string        `yaml:"health"`
	HealthInterval time.Duration `yaml:"health_interval"`
	Timeout        time.Duration `yaml:"timeout"`
	MaxInFlight    int           `yaml:"max_in_flight"`
	MaxWait        time.Duration `yaml:"max_wait"`
	MaxStreams     int           `yaml:"max_streams"`
	StreamTimeout  time.Duration `yaml:"stream_timeout"`
	// CAFile holds the certificates that vouch for https servers, in place of the system's.
	CAFile string `yaml:"ca_file"`
	// RewriteHost sends the server's own name as Host, not the client's.
	RewriteHost bool `yaml:"rewrite_host"`

	// Keep names the headers that the gateway's decisions rest on, such as
	// identity headers. They reach the shop even when Connection names them.
	Keep []string `yaml:"-"`
}

// URLs is one server or a list of them.
type URLs []string

// UnmarshalYAML reads a single URL or a list.
func (u *URLs) UnmarshalYAML(unmarshal func(any) error) error {
	var one string
	if unmarshal(&one) == nil {
		*u = URLs{one}
		return nil
	}
	return unmarshal((*[]string)(u))
}

// UnmarshalYAML reads a URL, a list of URLs or the long form.
func (c *Config) UnmarshalYAML(unmarshal func(any) error) error {
	if c.Servers.UnmarshalYAML(unmarshal) == nil {
		return nil
	}
	type longForm Config
	return unmarshal((*longForm)(c))
}

// Empty reports whether no server is named.
func (c Config) Empty() bool { return len(c.Servers) == 0 && len(c.Hosts) == 0 }

func (c Config) withDefaults() Config {
	c.HealthInterval = cmp.Or(c.HealthInterval, 2*time.Second)
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, 512)
	c.MaxWait = cmp.Or(c.MaxWait, time.Second)
	c.MaxStreams = cmp.Or(c.MaxStreams, 2048)
	c.StreamTimeout = cmp.Or(c.StreamTimeout, 10*time.Minute)
	return c
}

var (
	hostPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	pathPattern = regexp.MustCompile(`^/[!-~]*$`)
)

// Validate reports the first mistake, with a path below `upstream`.
func (c Config) Validate() error {
	if err := c.Servers.validate(); err != nil {
		return setting.Under("servers", err)
	}
	for _, host := range slices.Sorted(maps.Keys(c.Hosts)) {
		if _, err := netip.ParseAddr(host); err != nil && !hostPattern.MatchString(host) {
			return setting.Errorf("hosts", "%q is not a host name; write it in lower case with no port, like shop.example.com or *.example.com", host)
		}
		if len(c.Hosts[host]) == 0 {
			return setting.Errorf("hosts", "%q has no server; give it a URL like http://127.0.0.1:3000", host)
		}
		if err := c.Hosts[host].validate(); err != nil {
			return setting.Errorf("hosts", "%s: %v", host, err)
		}
	}
	if c.Health != "" && !pathPattern.MatchString(c.Health) {
		return setting.Errorf("health", "%q is not a path; write one like /healthz", c.Health)
	}
	return cmp.Or(
		checkDuration("health_interval", c.HealthInterval),
		checkDuration("timeout", c.Timeout),
		checkDuration("max_wait", c.MaxWait),
		checkDuration("stream_timeout", c.StreamTimeout),
		checkCount("max_in_flight", c.MaxInFlight),
		checkCount("max_streams", c.MaxStreams),
	)
}

func checkDuration(key string, d time.Duration) error {
	if d != 0 && d < time.Millisecond {
		return setting.Errorf(key, "%v is too short; write a duration of 1ms or more, like 5s", d)
	}
	return nil
}

func checkCount(key string, n int) error {
	if n < 0 {
		return setting.Errorf(key, "%d is negative; write 1 or more, or leave it out for the default", n)
	}
	return nil
}

func (u URLs) validate() error {
	for _, raw := range u {
		if _, err := parseOrigin(raw); err != nil {
			return err
		}
	}
	return nil
}

// origin is where one server of the shop listens.
type origin struct {
	url     string
	host    string // as in a Host header
	name    string // as in a certificate
	address string // as dialled
	secure  bool
}

func parseOrigin(raw string) (origin, error) {
	if strings.Contains(raw, "@") {
		return origin{}, errors.New("the URL holds a user name or password; write only its scheme, host and port")
	}
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return origin{}, fmt.Errorf("%q is not an http or https URL; write one like http://127.0.0.1:3000", raw)
	}
	o := origin{url: u.Scheme + "://" + u.Host, host: u.Host, name: u.Hostname(), secure: u.Scheme == "https"}
	if (u.Path != "" && u.Path != "/") || u.RawQuery != "" || u.Fragment != "" {
		return origin{}, fmt.Errorf("%q has a path or query, but requests keep their own; write %s", raw, o.url)
	}
	defaultPort := "80"
	if o.secure {
		defaultPort = "443"
	}
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return origin{}, fmt.Errorf("%q has the port %s; write one from 1 to 65535", raw, port)
	}
	o.address = net.JoinHostPort(o.name, port)
	return o, nil
}
