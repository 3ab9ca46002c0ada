package route

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// shop is a table whose routes have names. Those that end in "!" are guarded.
type shop struct {
	*Table
	names []string
}

// parseRules takes lines of "name match", where match is YAML.
func parseRules(lines ...string) (names []string, rules []Rule, err error) {
	for _, line := range lines {
		name, text, _ := strings.Cut(line, " ")
		rule := Rule{Guarded: strings.HasSuffix(name, "!")}
		err = errors.Join(err, yaml.UnmarshalWithOptions([]byte(text), &rule.Match, yaml.Strict()))
		names, rules = append(names, name), append(rules, rule)
	}
	return names, rules, err
}

func newShop(tb testing.TB, lines ...string) shop {
	tb.Helper()
	names, rules, err := parseRules(lines...)
	if err != nil {
		tb.Fatal(err)
	}
	table, err := NewTable(rules)
	if err != nil {
		tb.Fatal(err)
	}
	return shop{table, names}
}

// request takes "METHOD target", then headers, then an empty line and the body.
func request(text string) *extract.Request {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	req := new(fasthttp.Request)
	req.Header.SetMethod(method)
	req.SetRequestURI(target)
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	req.SetBodyString(body)
	return &extract.Request{HTTP: req}
}

func (s shop) find(req *extract.Request) string {
	index, err := s.Find(req)
	wrong, isMethod := errors.AsType[*MethodError](err)
	switch {
	case isMethod:
		return "405 " + wrong.Allow
	case errors.Is(err, ErrSeveral):
		all, _ := s.All(req, nil)
		var names []string
		for _, i := range all {
			names = append(names, s.names[i])
		}
		return strings.Join(names, " ")
	case err != nil:
		return "refused"
	case index < 0:
		return "none"
	}
	return s.names[index]
}

// check takes the requests for each result.
func (s shop) check(t *testing.T, want map[string][]string) {
	t.Helper()
	for result, requests := range want {
		for _, text := range requests {
			if got := s.find(request(text)); got != result {
				t.Errorf("%.200q: got %s, want %s", text, got, result)
			}
		}
	}
}

// spellings are the paths that some server routes to /api/buy.
var spellings = []string{
	"/api/buy", "/api/buy?x=1", "/api/buy/", "/api/buy//",
	"/API/BUY", "/Api/buY/", "/ap%C4%B1/buy",
	"//api/buy", "/api//buy", "///api///buy",
	"/api/./buy", "/./api/buy/.", "/x/../api/buy", "/../api/buy", "/api/buy/x/..", "/api/x//../buy", "/api/buy//..", "/static/../api/buy",
	"/api/%62uy", "/%61%70%69/%42%55%59", "/api/%u0062uy", "/api/%2562uy", "/api%2fbuy", "/api%252Fbuy",
	"/static/%2e%2e/api/buy", "/static/.%2E/api/buy", "/static/..%2fapi/buy", "/static/%252e%252e/api/buy", "/a%2fb/%2e%2e/api/buy", "/a%2fb/../api/buy",
	"/api/buy;jsessionid=1", "/api;v=1/buy", "/;/api/buy", "/static/..;/api/buy", "/api/buy%3bx", "/api/buy;x/y",
	`/api\buy`, `\api\buy`, "/api%5cbuy", `/static\..\api/buy`, `/a\b/../api/buy`,
	"/api/buy#x", "/api/buy#/../x", "/api/buy%00.png", "/api/buy%3Fx", "/api/buy%20", "/api/%09buy",
	"/api/buy.json", "/api/buy.anything", "/api/buy.", "/index.php/api/buy",
	"http://shop/api/buy", "HTTPS://user@other:8443/API/buy?x", "http://shop/static/../api/buy", "//shop/api/buy", `/\shop/api/buy`, "api/buy",
}

func TestEverySpellingOfAPathFindsItsRoute(t *testing.T) {
	for _, name := range []string{"buy!", "limited"} {
		s := newShop(t, "static /static/{rest...}", name+" POST /api/buy", "pages /{rest...}")
		for _, path := range spellings {
			if got := s.find(request("POST " + path)); got != name {
				t.Errorf("%s: got %s, want %s", path, got, name)
			}
		}
	}
}

func TestOtherPathsAreLeftAlone(t *testing.T) {
	newShop(t, "static /static/{rest...}", "buy! POST /api/buy").check(t, map[string][]string{
		"none": {
			"POST /", "POST /api", "POST /api/buyer", "POST /api/buy/x", "POST /x/api/buy", "POST /api/buy/..", "GET /api/buy.css", "OPTIONS *",
			"GET /a//b!c?x=%7e&y", "POST /?next=/api/buy", "GET /100%", "GET /img/https%3A%2F%2Fa.example%2Fx%2520y%3Fz;w=1",
			"GET /" + strings.Repeat("caf%C3%A9/", 1500),
		},
		"static":  {"GET /static/a.css", "GET /STATIC/caf%C3%A9.css", "GET /static"},
		"refused": {`GET //index.php/%252e/.;%2f\#`, "GET /" + strings.Repeat("./;%2f", 2000)},
	})
}

func TestAnEarlierRouteOnlyTakesWhatIsSurelyItsOwn(t *testing.T) {
	newShop(t,
		"preview POST /buy/preview", "accent POST /buy/caf%C3%A9", "view {path: '/buy/{id}', query: {do: view}}",
		"special! POST /buy/special", "buy! POST /buy/{id}",
	).check(t, map[string][]string{
		"preview":  {"POST /buy/preview"},
		"accent":   {"POST /buy/caf%C3%A9"},
		"view":     {"POST /buy/1?do=view", "GET /buy/1?do=view"},
		"special!": {"POST /buy/special"},
		"buy!": {
			"POST /buy/PREVIEW", "POST /buy/preview/", "POST /buy/%70review", "POST /buy/preview;x", "post /buy/preview",
			"POST /buy/1?do=view&do=buy", "POST /buy/1?DO=view", "POST /buy/1?do=VIEW", "POST /buy/1?do=view\n\ndo=buy", "POST /buy/1\n\ndo=view",
		},
		"special! buy!": {"POST /buy/SPECIAL"},
	})
	newShop(t, "bare! POST /buy", "json! POST /buy.json").check(t, map[string][]string{"bare!": {"POST /buy"}, "json!": {"POST /buy.json"}})
}

func TestMethods(t *testing.T) {
	newShop(t,
		"edit POST /cart", "pages GET /{rest...}", "buy! POST /buy", "replace! PUT /cart",
		"checkout! POST /checkout", "form GET /checkout", "order! POST /order", "cancel! DELETE /order", "rest /{rest...}",
	).check(t, map[string][]string{
		"buy!":          {"POST /buy", "post /buy", "POST /buy?_method=GET", "GET /buy?_method=post", "OPTIONS /buy\nX-HTTP-Method-Override: POST"},
		"405 POST":      {"GET /buy", "HEAD /BUY/", "PUT /x/../buy", "GET /buy.json", "BREW /buy"},
		"405 GET, POST": {"PUT /checkout"},
		"rest":          {"OPTIONS /buy", "PUT /other"},
		"pages":         {"GET /checkout", "GET /Checkout/", "HEAD /checkout", "GET /other"},
		"edit":          {"POST /cart", "POST /cart?method=PUT", "POST /cart\n\n_method=PATCH"},
		"replace!": {
			"PUT /cart", "POST /cart?_method=PUT", "POST /cart\n\n_method=put", "POST /cart\n\n.method=PUT",
			"POST /cart\nContent-Type: application/json\n\n{\"_method\":\"PUT\"}", "POST /cart\nX-HTTP-Method: GET, PUT", "POST /cart\nX-Method-Override: put",
		},
		"order! cancel!": {"POST /order?_method=DELETE"},
	})
	newShop(t, "link! GET /link").check(t, map[string][]string{"405 GET": {"HEAD /link"}, "none": {"OPTIONS /link"}})
}

func TestLongForm(t *testing.T) {
	const json = "\nContent-Type: application/json\n\n"
	newShop(t,
		"upload /media",
		"host! {method: [POST, PUT], path: [/a, 'GET /b'], host: [shop.example, '*.sale.example']}",
		"batch! {path: POST /batch, json: {'requests[].path': /cart/add*}}",
		"pay! {path: /, query: {wc-ajax: checkout}}",
		"ajax! {path: /, query: {wc-ajax: '*'}}",
		"add! {path: /, form: {add-to-cart: '*'}}",
		"app {path: '/{$}', header: {X-App: [ios, android]}}",
	).check(t, map[string][]string{
		"host!": {
			"POST /a\nHost: shop.example", "PUT /a\nHost: SHOP.example.:443", "GET /b\nHost: eu.sale.example", "POST http://shop.example/a\nHost: other",
			"POST /a\nHost: other\nX-Forwarded-Host: x, shop.example", "POST /a\nHost: other\nForwarded: for=x;host=\"shop.example\"",
		},
		"batch!": {
			"POST /batch" + json + `{"requests":[{"path":"/cart"},{"path":"/CART/add-item"}]}`, "POST /batch\n\nrequests[0][path]=/cart/add",
		},
		"pay!":      {"POST /?wc-ajax=checkout", "GET /any/page?wc-ajax=checkout"},
		"ajax!":     {"POST /?wc-ajax=coupon"},
		"add!":      {"GET /shop?add-to-cart=1", "POST /product/x\n\nadd-to-cart=1"},
		"pay! add!": {"POST /?wc-ajax=checkout\n\nadd-to-cart=1"},
		"app":       {"GET /\nX-App: ios"},
		"upload":    {"POST /media\n\n" + strings.Repeat("x", extract.MaxBody+1)},
		"refused":   {"POST /batch" + json + "{", "POST /page\n\n" + strings.Repeat("x", extract.MaxBody+1)},
		"none": {
			"POST /a\nHost: other", "GET /a\nHost: other", "POST /a\nHost: sale.example", "POST /batch" + json + `{"requests":[{"path":"/cart"}]}`,
			"GET /x\nX-App: ios", "PUT /file\nContent-Type: image/png\n\n" + strings.Repeat("x", extract.MaxBody+1),
		},
	})
}

func TestGraphQL(t *testing.T) {
	send := func(query string) string {
		return fmt.Sprintf("POST /shop-api\nContent-Type: application/json\n\n{\"query\":%q}", query)
	}
	const at = "{path: 'POST /shop-api/{rest...}', graphql: "
	newShop(t,
		"socket {path: GET /shop-api/live, header: {Upgrade: websocket}}",
		"search "+at+"search}",
		"add! "+at+"[addItem, adjustLine]}",
		"reserve! {path: POST /shop-api, graphql: transition, arguments: {state: ArrangingPayment}}",
		"back! {path: POST /shop-api, graphql: transition}",
		"api /shop-api/",
	).check(t, map[string][]string{
		"search": {send(`{ search { id } }`)},
		"add!": {
			send(`mutation { search: addItem(id: 8) }`), send(`mutation { search adjustLine }`),
			strings.Replace(send(`mutation { addItem }`), "/shop-api", "/SHOP-API/x/y", 1),
			"POST /shop-api?query=" + url.QueryEscape(`mutation { addItem }`),
		},
		"reserve!":        {send(`mutation($s: String = "ArrangingPayment") { transition(state: $s) }`), send(`mutation { transition(state: ArrangingPayment) }`)},
		"back!":           {send(`mutation { transition(state: "AddingItems") }`)},
		"add! back! add!": {send(`mutation { a: addItem search transition(state: "AddingItems") b: addItem }`)},
		"reserve! add!":   {send(`mutation { a: transition(state: "ArrangingPayment") ...F } fragment F on Mutation { addItem }`)},
		"reserve! back!":  {send(`mutation { a: transition(state: "ArrangingPayment") b: transition(state: "AddingItems") }`)},
		"api":             {send(`{ addItem: me }`), "GET /shop-api", "OPTIONS /shop-api", "GET /shop-api?query=" + url.QueryEscape(`{ me }`)},
		"405 POST":        {"GET /shop-api?query=" + url.QueryEscape(`mutation { addItem }`)},
		"refused":         {send(`{`), "GET /shop-api?id=17", "GET /shop-api\nUpgrade: websocket\nSec-WebSocket-Key: a2V5"},
		"socket":          {"GET /shop-api/live\nUpgrade: websocket\nSec-WebSocket-Key: a2V5"},
	})
}

func TestPathVariables(t *testing.T) {
	s := newShop(t, "buy! POST /buy/{id}", "files! POST /files/{id...}")
	id, _ := extract.ParseSource("path:id")
	for path, want := range map[string]string{
		"/buy/Ab": "Ab", "/BUY/%34%32/": "42", "/x/../buy/a+b%20c": "a+b c", "/buy/a%2Fb": "a/b", "/files/a/b": "a/b",
		"/buy/a;b": "conflict", "/files/7/../42": "conflict", "/buy/%2534": "conflict",
	} {
		req := request("POST " + path)
		if _, err := s.Find(req); err != nil {
			t.Fatal(err)
		}
		got, err := id.Value(req)
		if err != nil {
			got = []byte("conflict")
		}
		if string(got) != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestBindSwitchesBetweenTheRoutesOfOneRequest(t *testing.T) {
	s := newShop(t, "a! {path: '/{id}/y', query: {a: '*'}}", "b! {path: '/x/{id}', query: {b: '*'}}")
	id, _ := extract.ParseSource("path:id")
	req := request("GET /x/y?a&b")
	all, _ := s.All(req, nil)
	var got []string
	for _, index := range all {
		s.Bind(req, index)
		value, _ := id.Value(req)
		got = append(got, string(value))
	}
	if !slices.Equal(got, []string{"x", "y"}) {
		t.Errorf("got %q", got)
	}
}

func TestConfigMistakes(t *testing.T) {
	for match, want := range map[string]string{
		"POST":                             `[1].match: "POST" is not a pattern`,
		"post /buy":                        `[1].match: "post" is not a method`,
		"shop.example/buy":                 "is not a pattern",
		"/buy?sku=1":                       "has more than a path",
		"/buy/:id":                         `has the segment ":id"`,
		"/buy/*":                           `has the segment "*"`,
		"/{a...}/b":                        `has the segment "{a...}"`,
		"/a//b":                            `has the segment ""`,
		"/{a}/{a}":                         "has {a} twice",
		"POST /api/buy":                    `would protect nothing, since the earlier "/api/{rest...}"`,
		"{host: shop}":                     "[1].match: has no path",
		"{path: buy}":                      "[1].match.path: ",
		"{path: /a, host: 'shop:80'}":      "[1].match.host: ",
		"{path: /a, query: {x: ''}}":       "[1].match.query.x: has no value",
		"{path: /a, graphql: 'mutation{'}": "[1].match.graphql: ",
		"{path: /a, arguments: {x: y}}":    "[1].match.arguments: ",
	} {
		_, rules, err := parseRules("api /api/{rest...}", "buy! "+match)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := NewTable(rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", match, err, want)
		}
	}
	match := Match{Path: extract.Texts{"/{id}/{rest...}"}}
	if match.CheckNames([]string{"id", "rest"}) != nil || match.CheckNames([]string{"sku"}) == nil {
		t.Error("CheckNames should accept exactly the pattern's variables")
	}
}
