package gateway

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"mime"
	"slices"
	"strings"
	"text/template"

	"github.com/tidwall/gjson"

	"stockgate/gateway/page"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

//go:embed refusal.html
var refusalHTML string

var refusalPage = refusalTemplate{
	contentType: page.ContentType,
	body:        template.Must(template.New("page").Parse(refusalHTML)),
	escape:      html.EscapeString,
}

// refusalTemplate is a refusal in the shop's own format.
type refusalTemplate struct {
	codes       []string
	status      int
	contentType string
	body        *template.Template
	escape      func(string) string
}

// refusalFields are what a template can show. The texts are already escaped.
type refusalFields struct {
	Code, Message, Detail, SKU, Next string
	Status, RetryAfter               int
}

func compileRefusal(from RefusalConfig) (refusalTemplate, error) {
	t := refusalTemplate{codes: from.Codes, status: from.Status, contentType: cmp.Or(from.Type, "application/json")}
	for i, code := range from.Codes {
		if _, known := wordings[stock.Code(code)]; !known {
			return t, setting.At("codes", i, fmt.Errorf("%q is not a refusal's code; use one of %v", code, slices.Sorted(maps.Keys(wordings))))
		}
	}
	if from.Status != 0 && (from.Status < 200 || from.Status > 599) {
		return t, setting.Errorf("status", "must be from 200 to 599 (got %d); leave it out to keep the refusal's own", from.Status)
	}
	media, _, err := mime.ParseMediaType(t.contentType)
	isJSON := strings.HasSuffix(media, "json")
	switch {
	case err != nil:
		return t, setting.Errorf("type", "%q is not a content type; write one such as application/json or text/html", from.Type)
	case isJSON:
		t.escape = escapeJSON
	case media == "text/plain":
		t.escape = strings.Clone
	default:
		t.escape = html.EscapeString
	}
	if t.body, err = template.New("body").Parse(from.Body); err != nil {
		return t, setting.Errorf("body", "%v; write fields as {{.Message}}", err)
	}
	sample, err := t.render(refusalOf(stock.SoldOut), wordings[stock.SoldOut], 1, "")
	if err != nil {
		return t, setting.Errorf("body", "%v; the fields are .Code, .Message, .Detail, .SKU, .Next, .Status and .RetryAfter", err)
	}
	if isJSON && !json.Valid(sample) {
		return t, setting.Errorf("body", `gives %q, which is not JSON; put text fields in quotes, as in "{{.Message}}", or set type`, sample)
	}
	return t, nil
}

func escapeJSON(text string) string {
	quoted := gjson.AppendJSONString(nil, text)
	return string(quoted[1 : len(quoted)-1])
}

// covers leaves a refusal with a next step to an entry that names it: a
// catch-all would hide the step.
func (t *refusalTemplate) covers(code stock.Code, hasNextStep bool) bool {
	return len(t.codes) == 0 && !hasNextStep || slices.Contains(t.codes, string(code))
}

func (t *refusalTemplate) statusFor(words *wording) int { return cmp.Or(t.status, words.status) }

func (t *refusalTemplate) render(refusal *stock.Refusal, words *wording, retryAfter int, next string) ([]byte, error) {
	var body bytes.Buffer
	err := t.body.Execute(&body, &refusalFields{
		Code:       t.escape(string(refusal.Code)),
		Message:    t.escape(words.title),
		Detail:     t.escape(refusal.Detail),
		SKU:        t.escape(refusal.SKU),
		Next:       t.escape(next),
		Status:     words.status,
		RetryAfter: retryAfter,
	})
	return body.Bytes(), err
}
