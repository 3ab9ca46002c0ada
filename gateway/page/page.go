// Package page is what the pages that stand between a buyer and the shop have
// in common: their frame, their language, and the way on.
package page

import (
	"bytes"
	_ "embed"
	"html/template"

	"github.com/valyala/fasthttp"
	"golang.org/x/text/language"
)

// ContentType is that of every page.
const ContentType = "text/html; charset=utf-8"

//go:embed page.html
var frameHTML string

// New returns a page whose data embeds Frame. The body defines "title", "main"
// and "script". The script can call resume() and cookiesWork().
func New(body string) *template.Template {
	return template.Must(template.Must(template.New("page").Parse(frameHTML)).Parse(body))
}

// Frame is the data that every page needs.
type Frame struct {
	Language Language
	Resume   Resume
}

// Say picks a text in the page's language: {{.Say "Wait" "请稍候"}}.
func (f Frame) Say(english, chinese string) string {
	if f.Language == Chinese {
		return chinese
	}
	return english
}

// Wanted reports whether a browser is navigating. Scripts and apps do not lead with HTML.
func Wanted(header *fasthttp.RequestHeader) bool {
	return bytes.HasPrefix(header.Peek(fasthttp.HeaderAccept), []byte("text/html"))
}

// Language is a value for HTML's lang attribute.
type Language string

// The languages of the pages.
const (
	English Language = "en"
	Chinese Language = "zh-Hans"
)

// maxAcceptLanguage is far above what a browser sends.
const maxAcceptLanguage = 256

// LanguageOf picks the language that the browser ranks higher, or English.
func LanguageOf(header *fasthttp.RequestHeader) Language {
	accepted := header.Peek(fasthttp.HeaderAcceptLanguage)
	tags, _, _ := language.ParseAcceptLanguage(string(accepted[:min(len(accepted), maxAcceptLanguage)]))
	for _, tag := range tags {
		switch base, _ := tag.Base(); base.String() {
		case "en":
			return English
		case "zh":
			return Chinese
		}
	}
	return English
}
