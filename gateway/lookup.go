package gateway

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

// LookupConfig is a question to the shop, asked with the buyer's credentials.
type LookupConfig struct {
	// Lookup is a path at the shop. It may have sources in braces, such as
	// {path:id}, and in a verifying lookup {cart} and {order_id}.
	Lookup string `yaml:"lookup"`
	// GraphQL is a query to post there. It gets $cart and $order_id.
	GraphQL string `yaml:"graphql"`
	// Send names the headers and query values of the buyer's request that go
	// along, besides Cookie and Authorization.
	Send extract.Texts `yaml:"send"`
}

// Some servers ignore the headers and query values after the first so many,
// and would then see other credentials in a request than in its lookup.
const maxLookupFields = 200

type lookup struct {
	target         extract.Template
	graphQL        string
	headers, query []string
}

// subject is the purchase that a lookup is about.
type subject struct {
	Cart    string `json:"cart,omitempty"`
	OrderID string `json:"order_id,omitempty"`
}

// A subject reaches the template as path variables that no route can declare.
const cartVariable, orderVariable = "$cart", "$order_id"

var (
	subjectNames = strings.NewReplacer("{cart}", "{path:"+cartVariable+"}", "{order_id}", "{path:"+orderVariable+"}")
	lookupSyntax = regexp.MustCompile(`^/[!-~]*$`)
	sendSyntax   = regexp.MustCompile(`^(header|query):([\w.-]+)$`)
)

func compileLookup(from *LookupConfig) (*lookup, error) {
	if !lookupSyntax.MatchString(from.Lookup) {
		return nil, setting.Errorf("lookup", "%q is not a path at the shop; write one such as /carts/{path:id}", from.Lookup)
	}
	target, err := extract.ParseTemplate(subjectNames.Replace(from.Lookup))
	if err != nil {
		return nil, setting.Under("lookup", err)
	}
	l := &lookup{target: target, graphQL: from.GraphQL, headers: []string{fasthttp.HeaderCookie, fasthttp.HeaderAuthorization}}
	for _, text := range from.Send {
		switch match := sendSyntax.FindStringSubmatch(text); {
		case match == nil:
			return nil, setting.Errorf("send", "%q cannot be sent along; write header: or query: and one name", text)
		case match[1] == "query":
			l.query = append(l.query, strings.ToLower(match[2]))
		default:
			l.headers = append(l.headers, match[2])
		}
	}
	return l, nil
}

// pathNames lists the variables that a route's path must have.
func (l *lookup) pathNames() []string {
	return slices.DeleteFunc(l.target.PathNames(), func(name string) bool { return name == cartVariable || name == orderVariable })
}

// ask puts the question to the shop on behalf of c's client. The error is a
// *stock.Refusal when the client's request is at fault.
func (c *call) ask(l *lookup, about subject, response *fasthttp.Response) error {
	for name, value := range map[string]string{cartVariable: about.Cart, orderVariable: about.OrderID} {
		if value != "" {
			c.request.BindPath(name, value)
		}
	}
	head, err := l.head(&c.request)
	if err != nil {
		return unreadable(err)
	}
	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	// Setting the headers one by one would rewrite the cookies.
	if err := request.Header.Read(bufio.NewReaderSize(bytes.NewReader(head), len(head))); err != nil {
		return refusalOf(stock.BadRequest)
	}
	if l.graphQL != "" {
		body, _ := json.Marshal(struct {
			Query     string  `json:"query"`
			Variables subject `json:"variables"`
		}{l.graphQL, about})
		request.Header.SetMethod(fasthttp.MethodPost)
		request.Header.SetContentType("application/json")
		request.SetBodyRaw(body)
	}
	return c.rules.shop.Ask(request, response)
}

// head has the credentials as they were sent, repeats included, so that the
// shop makes the same of them here as in the buyer's own request.
func (l *lookup) head(from *extract.Request) ([]byte, error) {
	target, err := l.target.Expand(from)
	if err != nil {
		return nil, err
	}
	_, _, query := from.Target()
	sent := from.HTTP.Header.String()
	if strings.Count(sent, "\n") > maxLookupFields || bytes.Count(query, []byte("&")) >= maxLookupFields {
		return nil, fmt.Errorf("%w: it may have %d headers and %[2]d query values", extract.ErrTooLarge, maxLookupFields)
	}
	head := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nAccept: application/json\r\nCache-Control: no-cache\r\n",
		l.appendQuery(target, query), from.HTTP.Header.Host())
	for line := range strings.Lines(sent) {
		name, _, _ := strings.Cut(line, ":")
		if slices.ContainsFunc(l.headers, func(sent string) bool { return strings.EqualFold(sent, name) }) {
			head = append(head, line...)
		}
	}
	return append(head, "\r\n"...), nil
}

// appendQuery takes every spelling that a shop may read as one of the names,
// such as name[0].
func (l *lookup) appendQuery(target, query []byte) []byte {
	query, _, _ = bytes.Cut(query, []byte("#"))
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		spelled, _, _ := strings.Cut(string(pair), "=")
		spelled, _ = url.QueryUnescape(spelled)
		if !slices.ContainsFunc(l.query, func(name string) bool { return strings.Contains(strings.ToLower(spelled), name) }) {
			continue
		}
		separator := byte('?')
		if bytes.IndexByte(target, '?') >= 0 {
			separator = '&'
		}
		target = append(append(target, separator), pair...)
	}
	return target
}
