// Package doctor checks a deployment's stores and says what to change. It only reads.
package doctor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"stockgate/internal/config"
)

// Severity says how much a finding matters.
type Severity string

// A Fail can lose a sale's data or stop it. A Warn deserves a look.
const (
	OK   Severity = "ok"
	Warn Severity = "warn"
	Fail Severity = "fail"
)

const (
	storeTimeout = 10 * time.Second
	maxClockSkew = time.Second
)

// Finding is the result of one check.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check is a stable name, such as "redis.eviction".
	Check  string `json:"check"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

type report []Finding

func (r *report) ok(check, format string, args ...any) { r.add(OK, check, "", format, args...) }

func (r *report) add(severity Severity, check, fix, format string, args ...any) {
	*r = append(*r, Finding{Severity: severity, Check: check, Detail: fmt.Sprintf(format, args...), Fix: fix})
}

// Examine checks everything that cfg names.
func Examine(ctx context.Context, cfg *config.Common) []Finding {
	var r report
	r.adminListener(cfg.Admin.Listen)
	if cfg.Embedded() {
		r.dataDir(cfg.DataDir)
		return r
	}
	r.redis(ctx, cfg.Redis)
	if cfg.MySQL != "" {
		r.mysql(ctx, cfg.MySQL)
	} else if len(cfg.Stockd) > 0 {
		r.add(Warn, "mysql.connect", "run doctor with stockd's config too", "this config does not name the database, so it was not checked")
	}
	return r
}

func (r *report) adminListener(address string) {
	host, _, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" {
		r.ok("admin.listen", "%s can be reached from this machine only", address)
		return
	}
	r.add(Warn, "admin.listen", "keep it on a private network, or behind a proxy with TLS",
		"%s can be reached from other machines, and tokens cross it unencrypted", address)
}

func (r *report) dataDir(dir string) {
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		r.add(Warn, "data_dir", "start stockgate serve, which makes it", "%v", err)
	case info.Mode().Perm()&0o022 != 0:
		r.add(Fail, "data_dir", "chmod 700 "+dir, "other users can replace the ledger and the admin token in %s", dir)
	default:
		r.ok("data_dir", "the embedded stores are in %s; they serve one process", dir)
	}
}

// clock compares a store's time, read between asked and now, with this machine's.
func (r *report) clock(check string, theirs, asked time.Time) {
	if skew := max(asked.Sub(theirs), time.Until(theirs)); skew > maxClockSkew {
		r.add(Warn, check, "run NTP on every machine: sale windows and deadlines depend on it",
			"its clock is %s away from this machine's", skew.Round(100*time.Millisecond))
		return
	}
	r.ok(check, "its clock agrees with this machine's")
}
