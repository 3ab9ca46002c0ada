package identity

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

// lookup is the question "whose session is this?" as one shop wants it asked.
type lookup struct {
	parts          []credentialPart
	method, target string
	headers        map[string]string
	body           []byte
	userPath       string
}

// credentialPart is a header, a cookie or a query parameter to pass on.
type credentialPart struct {
	place, name string
	source      extract.Source
}

var (
	lookupSyntax = regexp.MustCompile(`^(?:(GET|POST) )?(/[!-~]*)$`)
	partSyntax   = regexp.MustCompile(`^(header|cookie|query):([^\s|;=:]+)$`)
)

func newLookup(config SessionConfig) (*lookup, error) {
	l := &lookup{method: fasthttp.MethodGet, headers: config.Headers}
	if len(config.From) == 0 {
		return nil, setting.Errorf("from", "is missing; say where a request carries its session, such as cookie:session")
	}
	for _, text := range config.From {
		match := partSyntax.FindStringSubmatch(text)
		source, err := extract.ParseSource(text)
		if match == nil || err != nil {
			return nil, setting.Errorf("from", "%q cannot be passed to the shop; write header:, cookie: or query: and one name", text)
		}
		l.parts = append(l.parts, credentialPart{place: match[1], name: match[2], source: source})
	}

	match := lookupSyntax.FindStringSubmatch(config.Lookup)
	if match == nil {
		return nil, setting.Errorf("lookup", "%q is not a request to the shop; write a path such as /api/me, after POST if need be", config.Lookup)
	}
	if l.target = match[2]; match[1] == fasthttp.MethodPost || config.GraphQL != "" {
		l.method = fasthttp.MethodPost
	}
	if config.GraphQL != "" {
		l.body, _ = json.Marshal(map[string]string{"query": config.GraphQL})
	}
	for name := range config.Headers {
		if err := checkHeaderName(name); err != nil {
			return nil, setting.Under("headers", err)
		}
	}

	var isJSON bool
	if l.userPath, isJSON = strings.CutPrefix(config.User, "json:"); !isJSON || l.userPath == "" {
		return nil, setting.Errorf("user", "%q is not a field of the shop's answer; write one such as json:customer.id", config.User)
	}
	return l, nil
}

// credential packs the host and the parts into c's scratch space, or returns
// nil when there is no session. The shop is shown these bytes and no others,
// so its answer holds for every request that packs to the same.
func (l *lookup) credential(req *extract.Request, c *Client) ([]byte, error) {
	packed, size := appendField(c.scratch[:0], req.HTTP.Header.Host()), 0
	for i := range l.parts {
		value, err := l.parts[i].source.Value(req)
		if err != nil {
			return nil, ErrConflict
		}
		if size += len(value); size == 0 || size > maxCredentialBytes {
			return nil, nil
		}
		packed = appendField(packed, value)
	}
	c.scratch = packed
	return packed, nil
}

func appendField(packed, field []byte) []byte {
	return append(binary.BigEndian.AppendUint32(packed, uint32(len(field))), field...)
}

func cutField(packed []byte) (field string, rest []byte) {
	end := 4 + binary.BigEndian.Uint32(packed)
	return string(packed[4:end]), packed[end:]
}

func (l *lookup) write(req *fasthttp.Request, credential []byte) {
	req.Header.SetMethod(l.method)
	req.Header.Set(fasthttp.HeaderAccept, "application/json")
	if l.body != nil {
		req.Header.SetContentType("application/json")
		req.SetBody(l.body)
	}
	host, credential := cutField(credential)
	req.Header.SetHost(host)
	for name, value := range l.headers {
		req.Header.Set(name, value)
	}

	var cookies []string
	query := url.Values{}
	for _, part := range l.parts {
		var value string
		switch value, credential = cutField(credential); {
		case value == "":
		case part.place == "header":
			req.Header.Set(part.name, value)
		case part.place == "cookie":
			cookies = append(cookies, part.name+"="+value)
		default:
			query.Set(part.name, value)
		}
	}
	if cookies != nil {
		req.Header.Set(fasthttp.HeaderCookie, strings.Join(cookies, "; "))
	}
	switch {
	case len(query) == 0:
		req.SetRequestURI(l.target)
	case strings.Contains(l.target, "?"):
		req.SetRequestURI(l.target + "&" + query.Encode())
	default:
		req.SetRequestURI(l.target + "?" + query.Encode())
	}
}

// ask returns the account that the shop names, or "" if it names none.
func (l *lookup) ask(shop Shop, credential []byte) (string, error) {
	req, resp := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(req)
	defer fasthttp.ReleaseResponse(resp)
	l.write(req, credential)
	if err := shop.Ask(req, resp); err != nil {
		return "", err
	}
	switch status := resp.StatusCode(); {
	case status >= fasthttp.StatusInternalServerError, status == fasthttp.StatusRequestTimeout, status == fasthttp.StatusTooManyRequests:
		return "", fmt.Errorf("the shop answered %d", status)
	case status != fasthttp.StatusOK, len(resp.Body()) == 0:
		return "", nil
	case !gjson.ValidBytes(resp.Body()):
		return "", errors.New("the shop's answer is not JSON")
	}
	return strings.Clone(nameAt(view(resp.Body()), l.userPath)), nil
}
