package stockd

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/zap"

	"stockgate/stockd/client"
	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, r := range f.routes() {
		call := r.method + " " + strings.NewReplacer("{", "", "}", "").Replace(r.path)
		for _, token := range []string{"", "wrong", adminToken + "x"} {
			f.check(call, f.send(f.newRequest(token, call, "")), 401, "code=unauthorized")
		}
		changesStock := r.method != "GET" && (strings.HasPrefix(r.path, "/v1/skus") || strings.HasPrefix(r.path, "/v1/sales"))
		got := f.send(f.newRequest(serviceToken, call, ""))
		if forbidden := got.field("code") == "forbidden"; forbidden != (r.needs == admin) || changesStock && !forbidden {
			t.Errorf("%s with the service token: %s", call, got.body)
		}
	}

	wrong := client.New([]string{f.server.URL}, "wrong", zap.NewNop())
	defer wrong.Close()
	if _, err := wrong.Reserve(t.Context(), request("ann", "a", 1)); !errors.Is(err, wire.ErrToken) || !errors.Is(err, stock.ErrUnreachable) {
		t.Errorf("got %v, want a refused token that certainly changed nothing", err)
	}
}

func TestAnUnsetTokenOpensNothing(t *testing.T) {
	r, w := httptest.NewRequest(http.MethodGet, "/v1/skus", nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer ")
	Authorize("", "", http.NotFoundHandler()).ServeHTTP(w, r)
	if w.Code != http.StatusUnauthorized {
		t.Errorf("got %d", w.Code)
	}
}

func TestBadInputIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 5)
	before := must(f.client.SKUs(t.Context()))(t)
	quantity := func(text string) string { return `{"buyer": "ann", "items": [{"sku": "a", "quantity": ` + text + `}]}` }
	const operation = `{"reserve": {"id": "1", "buyer": "ann", "items": [{"sku": "a", "quantity": 1}]}}` + "\n"
	for _, c := range []struct {
		call, body string
		status     int
		detail     string
	}{
		{"PUT /v1/skus/a", `{"totl": 1}`, 400, `"/totl" is not a field`},
		{"PUT /v1/skus/a", `{"Total": 1}`, 400, `"/Total" is not a field`},
		{"PUT /v1/skus/a", `{"total": 1, "total": 2}`, 400, "duplicate"},
		{"PUT /v1/skus/a", `{"total": 1} {"total": 2}`, 400, "not valid JSON"},
		{"PUT /v1/skus/a", `{"total": "1"}`, 400, `"/total" must be a whole number`},
		{"PUT /v1/skus/a", `{"hold": 30}`, 400, `"/hold" must be a duration`},
		{"PUT /v1/skus/a", `{"hold": "soon"}`, 400, `"/hold" must be a duration`},
		{"PUT /v1/skus/a", `{"ends_at": "2030-01-01 10:00"}`, 400, `"/ends_at" must be a time`},
		{"PUT /v1/skus/a", `{"aliases": "b"}`, 400, `"/aliases" must be a list`},
		{"PUT /v1/skus/a", `{"aliases": ["b", 1]}`, 400, `"/aliases/1" must be a string`},
		{"PUT /v1/skus/a", `{"aliases": ["b"`, 400, "not valid JSON"},
		{"PUT /v1/skus/a", `[1]`, 400, "must be a JSON object"},
		{"PUT /v1/skus/a", `total=1`, 400, "not valid JSON"},
		{"PUT /v1/skus/a", `{"sku": "b", "total": 1}`, 400, `the path names "a"`},
		{"PUT /v1/skus/a?dry_run=true", `{"total": 1}`, 400, `"dry_run" is not a parameter`},
		{"PUT /v1/skus/%FF", `{"total": 1}`, 400, "UTF-8"},
		{"GET /v1/skus/%FF", "", 400, "UTF-8"},
		{"PUT /v1/sales/%FF", "", 400, "UTF-8"},
		{"PUT /v1/skus/a", strings.Repeat(" ", wire.MaxBody+1), 413, "1 MiB"},
		{"PUT /v1/skus", `{"skus": []}`, 400, "at least one"},
		{"PUT /v1/skus", `{"skus": [{"sku": "b", "total": 1}, {"total": 1.5}]}`, 400, `"/skus/1/total" must be a whole number`},
		{"PUT /v1/skus", `{"skus": [` + strings.Repeat("{},", stock.MaxSKUsPerCall) + `{}]}`, 413, "100000 entries"},
		{"POST /v1/skus/a/add", `{"quantity": 1}`, 400, "id is required"},
		{"POST /v1/skus/a/end", `{"at": "noon"}`, 400, `"/at" is not a field`},
		{"POST /v1/skus/b/pause", "", 404, "no SKU"},
		{"POST /v1/reservations", quantity("-1"), 400, "quantity"},
		{"POST /v1/reservations", quantity("0"), 400, "quantity"},
		{"POST /v1/reservations", quantity("1.5"), 400, "whole number"},
		{"POST /v1/reservations", quantity("9223372036854775808"), 400, "whole number"},
		{"POST /v1/reservations", "{\"buyer\": \"\xff\"}", 400, "UTF-8"},
		{"POST /v1/reservations", `{"items": ` + strings.Repeat("[", 100_000), 400, `"/items/0" must be an object`},
		{"POST /v1/reservations/1/refund", `{"items": []}`, 400, "items is empty"},
		{"POST /v1/reservations/1/confirm", "", 404, ""},
		{"GET /v1/reservations/%FF", "", 404, ""},
		{"GET /v1/reservations?byer=ann", "", 400, `"byer" is not a parameter`},
		{"GET /v1/reservations?buyer=", "", 400, "buyer has no value"},
		{"GET /v1/reservations?buyer=a&buyer=b", "", 400, "2 times"},
		{"GET /v1/reservations?overdue=yes", "", 400, "true or false"},
		{"GET /v1/reservations?limit=1001", "", 400, "limit"},
		{"POST /v1/batch", operation + "{}", 400, "line 2"},
		{"POST /v1/batch", strings.Repeat(operation, wire.MaxBatch+1), 413, "512 operations"},
		{"DELETE /v1/skus/a", "", 405, "GET or PUT"},
		{"GET /v1/nothing", "", 404, "no such call"},
	} {
		got := f.expect(c.call, c.body, c.status)
		if !strings.Contains(got.field("detail"), c.detail) || got.field("code") == "" || got.header.Get("Content-Type") != wire.ProblemJSON {
			t.Errorf("%s %.60q: want %q in %s", c.call, c.body, c.detail, got.body)
		}
	}

	chunked := f.newRequest(adminToken, "PUT /v1/skus/a", "")
	chunked.Body, chunked.ContentLength = io.NopCloser(strings.NewReader(strings.Repeat(" ", wire.MaxBody+1))), -1
	f.check("a chunked body", f.send(chunked), 413)

	if after := must(f.client.SKUs(t.Context()))(t); !reflect.DeepEqual(before, after) {
		t.Errorf("the stock went from %+v to %+v", before, after)
	}
}
