package stockd

import (
	"net/http"
	"strings"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// route is one call of the API. A test holds this list against docs/openapi.yaml.
type route struct {
	method, path string
	needs        role
	serve        Endpoint
}

func (d *Daemon) routes() []route {
	routes := []route{
		{"GET", "/v1/skus", service, d.listSKUs},
		{"PUT", "/v1/skus", admin, d.putSKUs},
		{"GET", "/v1/skus/{sku}", service, d.getSKU},
		{"PUT", "/v1/skus/{sku}", admin, d.putSKU},
		{"POST", "/v1/skus/{sku}/add", admin, d.add},
		{"GET", "/v1/sales", service, d.listSales},
		{"GET", "/v1/sales/{sale}", service, d.getSale},
		{"PUT", "/v1/sales/{sale}", admin, d.putSale},
		{"POST", "/v1/reservations", service, d.reserve},
		{"GET", "/v1/reservations", service, d.findReservations},
		{"GET", "/v1/reservations/{id}", service, d.getReservation},
		{"POST", "/v1/batch", service, d.batch},
		{"POST", "/v1/cart-locks", service, d.lockCart},
		{"POST", "/v1/cart-locks/release", service, d.unlockCart},
		{"GET", "/v1/catalog", service, d.catalog},
		{"GET", "/v1/snapshot", service, d.snapshot},
		{"GET", "/v1/audit", admin, d.audit},
		{"GET", "/v1/dead-letters", admin, d.deadLetters},
		{"POST", "/v1/dead-letters/replay", admin, d.replay},
	}
	for _, action := range []stock.Action{stock.Order, stock.Confirm, stock.Release, stock.Refund} {
		routes = append(routes, route{"POST", "/v1/reservations/{id}/" + string(action), service, d.change(action)})
	}
	for _, scope := range []string{"/v1/skus/{sku}", "/v1/sales/{sale}"} {
		routes = append(routes,
			route{"POST", scope + "/pause", admin, d.steer(pause)},
			route{"POST", scope + "/resume", admin, d.steer(resume)},
			route{"POST", scope + "/end", admin, d.steer(end)},
			route{"POST", scope + "/restart", admin, d.restart},
			route{"POST", scope + "/purge", admin, d.purge},
		)
	}
	return routes
}

// Handler serves the calls under /v1.
func (d *Daemon) Handler() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, needs role, serve Endpoint) {
		mux.Handle(pattern, d.tokens.require(needs, Serve(d.log, serve)))
	}
	methods := map[string][]string{}
	for _, r := range d.routes() {
		handle(r.method+" "+r.path, r.needs, r.serve)
		methods[r.path] = append(methods[r.path], r.method)
	}
	// The mux's own 404 and 405 are plain text.
	for path, allowed := range methods {
		handle(path, service, WrongMethod(path, allowed))
	}
	handle("/", service, func(http.ResponseWriter, *http.Request) error {
		return stock.Refuse(stock.NotFound, "the API has no such call")
	})
	return mux
}

// WrongMethod answers the methods that a path does not take.
func WrongMethod(path string, allowed []string) Endpoint {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return stock.Refuse(wire.MethodNotAllowed, "%s takes %s", path, strings.Join(allowed, " or "))
	}
}
