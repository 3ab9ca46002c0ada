package stockd

import (
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"

	"stockgate/stockd/ledger"
	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

func init() { openapi3filter.RegisterBodyDecoder(wire.JSONLines, openapi3filter.JSONBodyDecoder) }

func loadSpec(t *testing.T) *openapi3.T {
	t.Helper()
	spec := must(openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml"))(t)
	if err := spec.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestOpenAPIListsEveryCallWithItsToken(t *testing.T) {
	described, served := map[string]role{}, map[string]role{}
	for path, item := range loadSpec(t).Paths.Map() {
		for method, operation := range item.Operations() {
			switch {
			case slices.Contains(operation.Tags, "gateway"): // mounted by a gateway, not by stockd
			case operation.Security == nil:
				described[method+" "+path] = admin
			default:
				described[method+" "+path] = service
			}
		}
	}
	for _, r := range new(Daemon).routes() {
		served[r.method+" "+r.path] = r.needs
	}
	if !maps.Equal(described, served) {
		t.Errorf("described: %v\nserved:    %v", described, served)
	}
}

func TestOpenAPIHasEveryField(t *testing.T) {
	schemas := loadSpec(t).Components.Schemas
	for name, value := range map[string]any{
		"Terms": stock.Terms{}, "SKU": stock.SKU{}, "SKUUpdate": stock.SKUUpdate{}, "SKUUpdates": wire.SKUUpdates{},
		"Addition": stock.Addition{}, "Sale": stock.Sale{}, "SaleUpdate": stock.SaleUpdate{},
		"NewReservation": reserveBody{}, "ChangeDetails": changeBody{}, "Reservation": stock.Reservation{},
		"Attempt": stock.Attempt{}, "Page": stock.Page{}, "Audit": stock.Audit{}, "Difference": stock.Difference{},
		"Event": stock.Event{}, "Delivery": stock.Delivery{}, "DeadLetters": stock.DeadLetters{}, "Replay": wire.Replay{},
		"Catalog": stock.Catalog{}, "Snapshot": stock.Snapshot{}, "Operation": wire.Operation{}, "Request": stock.Request{},
		"Cap": stock.Cap{}, "Change": stock.Change{}, "Answer": wire.Answer{}, "Result": stock.Result{},
		"Refusal": stock.Refusal{}, "Problem": wire.Problem{},
	} {
		var fields []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" && tag != "-" {
				fields = append(fields, tag)
			}
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schemas[name].Value.Properties)); !slices.Equal(described, fields) {
			t.Errorf("%s is described with %v, and has %v", name, described, fields)
		}
	}
}

// tour makes calls, and holds each request and answer against the description.
type tour struct {
	*fixture
	spec    *openapi3.T
	visited map[string]bool
}

func (t tour) expect(call, body string, status int, fields ...string) answer {
	t.Helper()
	r := t.newRequest(adminToken, call, body)
	r.Header.Set("Content-Type", wire.JSON)
	if r.URL.Path == "/v1/batch" {
		r.Header.Set("Content-Type", wire.JSONLines)
	}
	route, params, err := must(legacy.NewRouter(t.spec))(t).FindRoute(r)
	if err != nil {
		t.Fatalf("%s: %v", call, err)
	}
	input := &openapi3filter.RequestValidationInput{
		Request: r, PathParams: params, Route: route,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	if err := openapi3filter.ValidateRequest(t.Context(), input); err != nil {
		t.Errorf("%s: %v", call, err)
	}
	got := t.send(r)
	t.check(call, got, status, fields...)
	if err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
	}); err != nil {
		t.Errorf("%s: %v", call, err)
	}
	if got.status < http.StatusBadRequest {
		t.visited[route.Method+" "+route.Path] = true
	}
	return got
}

func TestEveryCallWorksAsDescribed(t *testing.T) {
	t.Parallel()
	api := tour{fixtureWith(t, ledger.Options{Events: true}), loadSpec(t), map[string]bool{}}
	api.skus()
	api.reservations()
	api.gatewayCalls()
	api.deadLetters()
	api.sales()
	api.expect("GET /v1/audit", "", 200, "differences.#=0", "skus=3")
	for _, r := range api.routes() {
		if !api.visited[r.method+" "+r.path] {
			t.Errorf("the tour misses %s %s", r.method, r.path)
		}
	}
}

func (t tour) skus() {
	t.expect("PUT /v1/skus/hat", `{"total": 10, "per_buyer": 10, "starts_at": "2001-01-01T00:00:00Z", "aliases": ["cap"]}`, 200,
		"available=10", "hold=30m", "strategy=for_update")
	t.expect("PUT /v1/skus/hat", `{"floor": 0}`, 200, "total=10", "starts_at=2001-01-01T00:00:00Z", "aliases.0=cap")
	t.expect("PUT /v1/skus/hat", `{"starts_at": null, "aliases": []}`, 200, "starts_at=", "aliases=")
	const shoes = `{"sku": "s", "total": 1}, {"sku": "m", "total": 1}`
	t.expect("PUT /v1/skus", `{"dry_run": true, "skus": [`+shoes+`]}`, 200, "skus.#=2")
	t.expect("PUT /v1/skus", `{"skus": [`+shoes+`, {"sku": "l", "total": 1, "per_buyer": 0}]}`, 400, "sku=l")
	t.expect("GET /v1/skus/s", "", 404, "code=unknown_sku")
	t.expect("PUT /v1/skus", `{"skus": [`+shoes+`]}`, 200)
	t.expect("GET /v1/skus?sku=s&sku=nothing", "", 200, "skus.#=1")
	for range 2 {
		t.expect("POST /v1/skus/hat/add", `{"id": "truck", "quantity": 2}`, 200, "total=12")
	}
}

func (t tour) reservations() {
	const order = `{"buyer": "ann", "key": "k", "items": [{"sku": "hat", "quantity": 10}]}`
	t.expect("POST /v1/skus/hat/pause", "", 200, "paused=true")
	t.expect("POST /v1/reservations", order, 403, "code=paused")
	t.expect("POST /v1/skus/hat/resume", "", 200, "paused=false")
	created := t.expect("POST /v1/reservations", order, 201, "state=held")
	ann := created.header.Get("Location")
	t.expect("POST /v1/reservations", order, 200, "id="+created.field("id"))
	t.expect("POST /v1/reservations", strings.Replace(order, "10", "1", 1), 422, "code=key_reused")
	t.expect("POST /v1/reservations", strings.Replace(order, "ann", "bob", 1), 409, "code=not_enough", "sku=hat", "retry_after=5")
	t.expect("PUT /v1/skus/hat", `{"total": 9}`, 409, "code=conflict")
	for range 2 {
		t.expect("POST "+ann+"/order", `{"order_id": "9007199254740993123"}`, 200, "state=ordered")
	}
	t.expect("POST "+ann+"/confirm", "", 200, "state=sold")
	t.expect("POST "+ann+"/release", "", 409, "code=wrong_state")
	for range 2 {
		t.expect("POST "+ann+"/refund", `{"refund_id": "r", "restock": true, "items": [{"sku": "hat", "quantity": 3}]}`, 200)
	}
	t.expect("GET /v1/skus/hat", "", 200, "available=5", "held=0", "sold=7")
	t.expect("GET "+ann, "", 200, "buyer=ann", "order_id=9007199254740993123")

	t.expect("POST /v1/skus/hat/restart", "", 200, "sku=hat")
	again := t.expect("POST /v1/reservations", `{"buyer": "ann", "items": [{"sku": "hat", "quantity": 5}]}`, 201)
	t.expect("POST "+again.header.Get("Location")+"/release", `{"reason": "changed her mind"}`, 200, "state=released")
	page := t.expect("GET /v1/reservations?buyer=ann&limit=1", "", 200, "reservations.0.reason=changed her mind")
	t.expect("GET /v1/reservations?buyer=ann&after="+page.field("next"), "", 200, "reservations.#=1", "reservations.0.state=sold", "next=")
}

func (t tour) gatewayCalls() {
	catalog := t.expect("GET /v1/catalog", "", 200, "skus.#=3")
	t.expect("GET /v1/catalog?tag="+catalog.field("tag"), "", 200, "unchanged=true")
	t.expect("POST /v1/batch", `{"reserve": {"id": "1", "buyer": "bob", "items": [{"sku": "s", "quantity": 1}]}}`, 200, "result.reservation.state=held")
	const lock = `{"cart": "c", "owner": "1", "until": "2999-01-01T00:00:00Z"}`
	t.expect("POST /v1/cart-locks", lock, 200, "granted=true")
	t.expect("POST /v1/cart-locks/release", lock, 200, "granted=false")
	t.expect("GET /v1/snapshot?sku=s", "", 200, "sku.available=0", "holders.#=1")
	t.expect("POST /v1/batch", `{"change": {"id": "1", "action": "release"}}`, 200, "result.reservation.state=released")
}

func (t tour) deadLetters() {
	event := must(t.books.LeaseEvents(t.Context(), 1, time.Minute))(t)[0].Event
	if err := t.books.BuryEvent(t.Context(), event.ID, "the shop is away"); err != nil {
		t.Fatal(err)
	}
	t.expect("GET /v1/dead-letters", "", 200, "deliveries.0.event.id="+event.ID)
	t.expect("POST /v1/dead-letters/replay", `{"ids": []}`, 400)
	t.expect("POST /v1/dead-letters/replay", `{"all": true}`, 200, "count=1")
	t.expect("GET /v1/dead-letters", "", 200, "deliveries.#=0")
}

func (t tour) sales() {
	t.expect("POST /v1/sales/shoes/pause", "", 404, "code=not_found")
	t.expect("PUT /v1/sales/shoes", `{"skus": ["s", "m"], "per_buyer": 1}`, 200, "skus.#=2")
	t.expect("POST /v1/sales/shoes/pause", "", 200, "paused=true")
	t.expect("GET /v1/skus/m", "", 200, "paused=true", "sale=shoes")
	t.expect("POST /v1/sales/shoes/resume", "", 200, "paused=false")
	pair := t.expect("POST /v1/reservations", `{"buyer": "cy", "items": [{"sku": "m", "quantity": 1}]}`, 201)
	t.expect("POST "+pair.header.Get("Location")+"/confirm", "", 200)
	const secondPair = `{"buyer": "cy", "items": [{"sku": "s", "quantity": 1}]}`
	t.expect("POST /v1/reservations", secondPair, 409, "code=buyer_limit")
	t.expect("POST /v1/sales/shoes/restart", "", 200, "name=shoes")
	ended := t.expect("POST /v1/sales/shoes/end", "", 200)
	t.expect("POST /v1/sales/shoes/end", "", 200, "ends_at="+ended.field("ends_at"))
	t.expect("POST /v1/reservations", secondPair, 403, "code=ended")
	t.expect("GET /v1/sales", "", 200, "sales.#=1")
	t.expect("GET /v1/sales/shoes", "", 200, "per_buyer=1")
	t.expect("POST /v1/sales/shoes/purge", "", 409, "code=conflict")
	t.deliverEvents()
	t.expect("POST /v1/sales/shoes/purge", "", 200, "count=1")
	t.expect("GET /v1/reservations?buyer=cy", "", 200, "reservations.#=0")
	t.expect("POST /v1/skus/hat/end", "", 200)
	t.expect("POST /v1/skus/hat/purge", "", 200, "count=2")
}

func (t tour) deliverEvents() {
	for {
		var ids []string
		for _, delivery := range must(t.books.LeaseEvents(t.Context(), 100, time.Minute))(t) {
			ids = append(ids, delivery.Event.ID)
		}
		if len(ids) == 0 {
			return
		}
		if err := t.books.EventsDelivered(t.Context(), ids); err != nil {
			t.Fatal(err)
		}
	}
}
