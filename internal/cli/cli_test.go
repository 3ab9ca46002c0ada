package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/zap"

	"stockgate/internal/config"
	"stockgate/internal/embedded"
	"stockgate/internal/node"
	"stockgate/internal/testenv"
	"stockgate/stockd/stock"
)

// deployment is a running ledger and the config that the commands are given.
type deployment struct {
	*testing.T
	path  string
	node  *node.Node
	stdin string
}

func configFile(t *testing.T, text string) *deployment {
	d := &deployment{T: t, path: filepath.Join(t.TempDir(), "sale.yaml")}
	d.check(os.WriteFile(d.path, []byte(text), 0o600))
	return d
}

func deploy(t *testing.T, adminKeys, otherKeys string) *deployment {
	d := configFile(t, fmt.Sprintf("listen: ${NOT_SET}\nadmin: {listen: %q%s}\n%s", testenv.FreeAddr(t), adminKeys, otherKeys))
	cfg, err := config.LoadCommon(d.path)
	d.check(err)
	var stores node.Stores
	if cfg.Embedded() {
		own, err := embedded.Open(t.Context(), cfg)
		d.check(err)
		t.Cleanup(func() { d.check(own.Close()) })
		stores = node.Stores{Redis: own.Redis, DB: own.DB}
	}
	d.node, err = node.New(t.Context(), cfg, stores, zap.NewNop())
	d.check(err)
	d.node.Start()
	t.Cleanup(func() { d.check(d.node.Close()) })
	testenv.Eventually(t, "the ledger", func() bool { _, err := d.try("audit"); return err == nil })
	return d
}

func deployOn(t *testing.T, dsn string) *deployment {
	return deploy(t, ", token: t", fmt.Sprintf("redis: %s\nmysql: %s\n", testenv.Redis(t).URL, dsn))
}

func (d *deployment) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *deployment) try(line string) (string, error) {
	var out strings.Builder
	cmd := New()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(append(strings.Fields(line), "-c", d.path))
	cmd.SetIn(strings.NewReader(d.stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(d.Context())
	return out.String(), err
}

var padding = regexp.MustCompile(` +`)

// run expects success, and each of wants in the output, whatever its alignment.
func (d *deployment) run(line string, wants ...string) string {
	d.Helper()
	out, err := d.try(line)
	if err != nil {
		d.Fatalf("%s: %v\n%s", line, err, out)
	}
	for _, want := range wants {
		if !strings.Contains(padding.ReplaceAllString(out, " "), want) {
			d.Errorf("%s: no %q in\n%s", line, want, out)
		}
	}
	return out
}

func (d *deployment) fails(line, want string) string {
	d.Helper()
	out, err := d.try(line)
	if err == nil || !strings.Contains(err.Error(), want) {
		d.Errorf("%s: got %v, want %q", line, err, want)
	}
	return out
}

func (d *deployment) reserve(buyer, sku string, quantity int64) stock.Result {
	d.Helper()
	result, err := d.node.Ledger.Reserve(d.Context(), stock.Request{ID: stock.NewID(), Buyer: buyer, Items: []stock.Item{{SKU: sku, Quantity: quantity}}})
	d.check(err)
	return result
}

func TestStock(t *testing.T) {
	d := deploy(t, "", "")
	d.run("stock list --json", "[]")
	d.run("stock set 007 10 --per-buyer 3 --hold 10m --floor 1 --strategy version --mode fallback --alias x --alias y "+
		"--starts-at 2020-03-01T09:00 --timezone Europe/Berlin", "007 10 10 0 0 open 3 10m ")
	d.reserve("ann", "007", 3)
	d.run("stock add 007 5 --id first", "007 15 12 3 0")
	d.run("stock add 007 5 --id first", "007 15 12 3 0")
	d.fails("stock set 007 2", "3 are held")
	d.run("stock pause 007", "paused")
	d.run("stock resume 007", "open")
	d.run("stock set 007 --paused", "paused")
	d.run("stock set 007 --paused=false --ends-at 2999-01-01T00:00:00Z", "open")
	d.run("stock end 007", "ended")
	d.run("stock set 007 --ends-at none", "open")
	d.run("stock export", "\n007,15,12,3,0,3,10m,1,version,fallback,2020-03-01T08:00:00Z,,false,,x|y\n")

	d.run("stock set 007 --hold 2d", " 48h ")

	var listed []stock.SKU
	d.check(json.Unmarshal([]byte(d.run("stock list --json")), &listed))
	if len(listed) != 1 || listed[0].Available != 12 {
		t.Errorf("got %+v", listed)
	}
	for line, want := range map[string]string{
		"stock pause 7":                            `there is no SKU "7"`,
		"stock list 007 7":                         `there is no SKU "7"`,
		"stock set new":                            "total",
		"stock set new 1.5":                        "not a whole number",
		"stock set new 1 --hold 30":                "with a unit",
		"stock set new 1 --strategy fast":          "strategy must be",
		"stock set new 1 --ends-at 2030-1-1T09:00": "--ends-at: \"2030-1-1T09:00\" has no time zone",
		"stock add 007":                            "usage: stockgate stock add SKU UNITS",
		"stock lst":                                `unknown command "lst"`,
	} {
		d.fails(line, want)
	}
}

func TestASaleFromStartToPurge(t *testing.T) {
	d := deployOn(t, testenv.MySQL(t))
	d.run("stock set s41 5")
	d.run("stock set s42 5")
	d.run("sale set shoes s41 s42 --per-buyer 2", "shoes open 2 2")
	first := d.reserve("=ann", "s41", 2).Reservation.ID
	if refusal := d.reserve("=ann", "s42", 1).Refusal; refusal == nil || refusal.Code != stock.BuyerLimit {
		t.Fatalf("a third pair: %v", refusal)
	}
	d.run("reservation confirm "+first+" --order-id 5501", "state sold", "order 5501")
	d.run("sale restart shoes", "no longer count")
	second := d.reserve("=ann", "s42", 1).Reservation.ID
	d.run("sale winners shoes", first+",'=ann,s41,2,sold,5501,", second+",'=ann,s42,1,held,,")
	if paid := d.run("sale winners shoes --paid", first); strings.Contains(paid, second) {
		t.Errorf("an unpaid hold is in\n%s", paid)
	}
	d.run("sale set shoes s42")
	d.run("sale winners shoes", first, second)
	d.run("sale set shoes s41 s42")
	d.run("reservation release "+second, "state released", "reason operator")

	d.run("sale pause shoes", "shoes paused")
	d.run("stock list s42", "paused")
	d.run("sale resume shoes", "shoes open")
	d.fails("sale pause shoe", `there is no sale "shoe"`)
	d.fails("sale purge shoes --yes", "conflict")
	d.run("sale end shoes", "shoes ended")
	d.fails("sale purge shoes", "--yes")
	d.run("sale purge shoes --yes", "Purged 2 reservations")
	if left := d.run("sale winners shoes") + d.run("reservation list"); strings.Contains(left, "=ann") {
		t.Errorf("the buyer is still in\n%s", left)
	}
	d.run("sale list", "shoes ended")
	d.run("audit", "every sum holds")
}

func TestReservations(t *testing.T) {
	d := deployOn(t, testenv.MariaDB(t))
	d.run("stock set a=b 10 --per-buyer 5")
	id := d.reserve("ann", "a=b", 5).Reservation.ID
	d.reserve("bob\x1b[2J", "a=b", 1)
	page := d.run("reservation list --limit 1", `"bob\x1b[2J"`, "There are more: add --after ")
	d.run("reservation list --after "+page[strings.LastIndex(page, " "):], id+" held ann a=b=5")
	d.run("reservation list --buyer ann --state held --json", id)

	d.fails("reservation refund "+id, "wrong_state")
	d.run("reservation confirm " + id)
	d.fails("reservation refund "+id+" a=b=2", "--refund-id")
	d.fails("reservation refund "+id+" 2 --refund-id r", "write it like 1001=2")
	d.run("reservation refund "+id+" a=b=2 --refund-id r --restock", "refunded a=b=2")
	d.run("reservation refund "+id+" a=b=2 --refund-id r --restock", "refunded a=b=2", "nothing changed")
	d.run("stock list", "a=b 10 6 1 3")
	d.run("reservation show "+id, "buyer ann")
	d.fails("reservation show nothing", "not_found")
}

func TestExportThenImportRoundTrips(t *testing.T) {
	d, empty := deployOn(t, testenv.MySQL(t)), deploy(t, "", "")
	d.run("stock set 007 10 --per-buyer 2 --hold 90s --floor 1 --alias =1 --alias a|b --paused")
	d.run("stock set =SUM(A1) 1200 --strategy redis_lock --starts-at 2030-01-01T09:00:00.5Z")
	d.run("stock set s41 5")
	d.run("stock set s42 5 --paused")
	d.run("sale set shoes s41 s42 --per-buyer 2 --starts-at 2030-01-01T09:00:00Z --ends-at 2030-01-02T09:00:00Z")
	d.stdin = d.run("stock export", "\n'=SUM(A1),1200,")
	d.run("stock import -", "0 new, 0 changed, 4 unchanged")

	empty.stdin = d.stdin
	empty.run("stock import - --dry-run", "new 007 total 10", "Dry run, nothing saved: 4 new")
	empty.run("stock list --json", "[]")
	empty.run("stock import -", "Imported: 4 new")
	for _, line := range []string{"stock export", "sale list"} {
		if got, want := empty.run(line), d.run(line); got != want {
			t.Errorf("%s: got\n%swant\n%s", line, got, want)
		}
	}

	// Neither a sale's pause nor a sale that was called off is changed by its own export.
	d.run("sale pause shoes")
	d.run("stock end =SUM(A1)")
	d.stdin = d.run("stock export")
	d.run("stock import -", "4 unchanged")
	d.run("sale resume shoes")
	d.run("stock list s41", "not_started")
}

func TestAnImportIsAllOrNothing(t *testing.T) {
	d := deploy(t, "", "")
	d.run("stock set a 1")
	before := d.run("stock export")
	for text, want := range map[string]string{
		"sku,total\na,5\nb,x\n":               "nothing was imported from -:\nrow 3, column total:",
		"sku,total,per_buyer\na,5,1\nb,5,0\n": "nothing was imported from -:\nrow 3, column per_buyer:",
		"sku,total,aliases\na,5,\nb,5,a\n":    "nothing was imported from -:\nrow 3",
	} {
		d.stdin = text
		d.fails("stock import -", want)
		if after := d.run("stock export"); after != before {
			t.Errorf("%q left\n%s", text, after)
		}
	}
	path := filepath.Join(t.TempDir(), "stock.csv")
	d.check(os.WriteFile(path, []byte("Name;SKU;Total\r\nHat;a;7\r\n"), 0o600))
	d.run("stock import --ignore name "+path, "changed a total 1 -> 7")
}

func TestAuditListsWhatWaitsAndFailsOnADifference(t *testing.T) {
	dsn := testenv.MySQL(t)
	d := deployOn(t, dsn)
	d.run("stock set a 1")
	late := d.reserve("ann", "a", 1).Reservation.ID
	d.run("reservation release " + late)
	d.reserve("bob", "a", 1)
	d.fails("reservation confirm "+late, "")
	d.run("audit", "every sum holds", "Payments without stock: 1", late)

	_, err := testenv.OpenDB(t, dsn).Exec("UPDATE skus SET held = 0, sold = 1")
	d.check(err)
	if out := d.fails("audit", "the audit found"); !strings.Contains(padding.ReplaceAllString(out, " "), "a held 0 1") {
		t.Errorf("got\n%s", out)
	}
}

func TestDeadLetters(t *testing.T) {
	d := deploy(t, "", fmt.Sprintf("events:\n  webhook: {url: \"http://%s\", secret: %s, attempts: 1}\n", testenv.FreeAddr(t), strings.Repeat("A", 32)))
	d.run("stock set a 1")
	id := d.reserve("ann", "a", 1).Reservation.ID
	testenv.Eventually(t, "a dead letter", func() bool { return strings.Contains(d.run("events list"), id) })
	d.run("events list", "reservation.held", "connection refused")
	d.fails("events replay", "--all")
	d.fails("events replay unknown", "")
	d.run("events replay --all", "Queued 1 event for")
}

func TestWhenTheAPICannotBeUsed(t *testing.T) {
	addr := testenv.FreeAddr(t)
	configFile(t, "admin: {listen: \""+addr+"\"}").fails("stock list", "there is no admin token")
	down := configFile(t, "admin: {token: wrong, listen: \""+addr+"\"}")
	down.fails("stock list", "is running at http://"+addr)
	down.fails("stock list --server http://"+deploy(t, "", "").node.Addr().String(), "refused the token")
	limitsOnly := configFile(t, "redis: redis://"+testenv.FreeAddr(t))
	limitsOnly.fails("stock list", "this config has no ledger")
	if out := limitsOnly.fails("doctor", "1 check failed"); !strings.Contains(out, "fix: check that Redis is running") {
		t.Errorf("got\n%s", out)
	}
}
