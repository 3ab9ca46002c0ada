// Package config reads the YAML file that both programs share. Every mistake
// in it is reported with its line and what to write instead.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"stockgate/internal/redispipe"
	"stockgate/internal/setting"
	"stockgate/internal/suggest"
	"stockgate/stockd/outbox"
	"stockgate/stockd/stock"
)

const minSecretLength = 32

// Common holds the keys that are not the gateway's own.
type Common struct {
	Redis string `yaml:"redis"`
	MySQL string `yaml:"mysql"`
	// Stockd, when set, is the gateway's ledger. MySQL is then for stockd only.
	Stockd  []string      `yaml:"stockd"`
	DataDir string        `yaml:"data_dir"`
	Secret  string        `yaml:"secret"`
	Admin   Admin         `yaml:"admin"`
	Log     Log           `yaml:"log"`
	Events  outbox.Config `yaml:"events"`
	// Retention is how long finished reservations and dead letters are kept.
	Retention time.Duration `yaml:"retention"`

	dir string
}

// Admin is the listener for the API, health checks and metrics.
type Admin struct {
	Listen string `yaml:"listen"`
	Token  string `yaml:"token"`
	// ServiceToken can do all that Token can, except change SKUs and sales.
	ServiceToken string `yaml:"service_token"`
}

// Log says what is written to standard error, and how.
type Log struct {
	Level  string `yaml:"level"`
	Format string `yaml:"format"`
}

// Embedded reports whether the process runs its own stores.
func (c *Common) Embedded() bool { return c.Redis == "" && !c.sharedLedger() }

func (c *Common) sharedLedger() bool { return c.MySQL != "" || len(c.Stockd) > 0 }

// Path resolves a file name in the config against the config's own directory,
// so that it means the same wherever a command is run.
func (c *Common) Path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

// CheckGateway applies the rules that hold only for a gateway.
func (c *Common) CheckGateway(reserves bool) error {
	switch {
	case c.Embedded():
		return nil
	case reserves && !c.sharedLedger():
		return setting.Errorf("redis", "is set without mysql or stockd, so each gateway would sell its own copy of the stock; "+
			"add mysql or stockd, or remove redis to use both embedded stores")
	case c.Secret == "":
		return setting.Errorf("secret", "is missing, and gateways that share redis must share it; "+
			"add secret: ${STOCKGATE_SECRET}, made with: openssl rand -hex 32")
	}
	return nil
}

// CheckDaemon applies the rules that hold only for stockd.
func (c *Common) CheckDaemon() error {
	if c.MySQL == "" {
		return setting.Errorf("mysql", "is missing, and stockd has no embedded stores; add mysql and redis, or run stockgate serve")
	}
	if c.Admin.Token == "" {
		return errNoToken
	}
	return nil
}

var errNoToken = setting.Errorf("admin.token", "is missing, and is only made for you on the embedded stores; "+
	"add token: ${STOCKGATE_ADMIN_TOKEN} under admin, made with: openssl rand -hex 32")

func (c *Common) common() *Common { return c }

// prepare fills in the defaults and reports the first mistake.
func (c *Common) prepare(dir string) error {
	c.dir = dir
	c.DataDir = c.Path(cmp.Or(c.DataDir, "data"))
	c.Admin.Listen = cmp.Or(c.Admin.Listen, "127.0.0.1:8081")
	c.Log = Log{Level: cmp.Or(c.Log.Level, "info"), Format: cmp.Or(c.Log.Format, "json")}
	return cmp.Or(
		c.checkStores(),
		c.checkCredentials(),
		setting.Under("admin.listen", CheckListen(c.Admin.Listen)),
		oneOf("log.level", c.Log.Level, "debug", "info", "warn", "error"),
		oneOf("log.format", c.Log.Format, "json", "text"),
		setting.Under("events", c.Events.Validate()),
		checkRetention(c.Retention),
	)
}

// The addresses of stores carry passwords, so no message quotes them.
func (c *Common) checkStores() error {
	if c.Redis != "" {
		if err := redispipe.CheckURL(c.Redis); err != nil {
			return setting.Under("redis", err)
		}
	}
	if c.MySQL != "" {
		if dsn, err := mysql.ParseDSN(c.MySQL); err != nil || dsn.DBName == "" || strings.HasPrefix(c.MySQL, "mysql://") ||
			!slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, dsn.Net) {
			return setting.Errorf("mysql", "is not a DSN with a database; write it like app:password@tcp(127.0.0.1:3306)/stockgate")
		}
	}
	for i, server := range c.Stockd {
		if err := CheckServer(server); err != nil {
			return setting.At("stockd", i, err)
		}
	}
	const private = "is set without redis, so each process would keep its own limits and view of the stock; " +
		"add redis, or remove %s to use both embedded stores"
	switch {
	case c.Redis == "" && c.MySQL != "":
		return setting.Errorf("mysql", private, "mysql")
	case c.Redis == "" && len(c.Stockd) > 0:
		return setting.Errorf("stockd", private, "stockd")
	case c.Redis == "" && c.Events.Stream != "":
		return setting.Errorf("events.stream", "nothing outside this process can read the embedded Redis; use a webhook, or set redis and mysql")
	}
	return nil
}

func (c *Common) checkCredentials() error {
	if length := utf8.RuneCountInString(c.Secret); length > 0 && length < minSecretLength {
		return setting.Errorf("secret", "has %d characters and needs %d; make one with: openssl rand -hex 32", length, minSecretLength)
	}
	admin := c.Admin
	// A gateway in front of stockd can do with the service token alone.
	if c.sharedLedger() && admin.Token == "" && (len(c.Stockd) == 0 || admin.ServiceToken == "") {
		return errNoToken
	}
	if admin.Token != "" && admin.Token == admin.ServiceToken {
		return setting.Errorf("admin.service_token", "is the same as admin.token, so it could change SKUs; give it a value of its own")
	}
	return cmp.Or(checkToken("admin.token", admin.Token), checkToken("admin.service_token", admin.ServiceToken))
}

func checkToken(path, token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return setting.Errorf(path, "has a space, a line break or a character outside ASCII, which a bearer token cannot carry; remove it")
	}
	return nil
}

// CheckServer reports whether server can be the URL of an admin API. It never
// quotes it, since it may hold a password.
func CheckServer(server string) error {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" || u.User != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("is not a plain URL; write it like http://127.0.0.1:8081")
	}
	return nil
}

// CheckListen reports whether address has the form host:port.
func CheckListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err == nil {
		return nil
	}
	example := "8080"
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		example = address
	}
	return fmt.Errorf("%q is not an address to listen on; write host:port, such as 127.0.0.1:%s", address, example)
}

func checkRetention(keep time.Duration) error {
	if keep != 0 && keep < time.Hour {
		return setting.Errorf("retention", "%s is too short; write 1h or more", stock.Duration(keep))
	}
	return nil
}

func oneOf(path, got string, allowed ...string) error {
	if !slices.Contains(allowed, got) {
		return setting.Errorf(path, "%q is not known; %s", got, suggest.Instead(got, allowed))
	}
	return nil
}
