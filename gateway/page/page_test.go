package page

import (
	"reflect"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

func request(method, target, body string, headers ...string) *extract.Request {
	var raw fasthttp.Request
	raw.Header.SetMethod(method)
	raw.Header.SetRequestURI(target)
	raw.Header.SetHost("shop.test")
	raw.SetBodyString(body)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		raw.Header.Set(name, value)
	}
	var read extract.Request
	read.Reset(&raw)
	return &read
}

func TestLanguageFollowsTheBrowsersRanking(t *testing.T) {
	for accepted, want := range map[string]Language{
		"": English, "fr": English, "*": English, "not a language": English, "en-GB,zh;q=0.8": English,
		"zh-CN,zh;q=0.9,en;q=0.8": Chinese, "zh-TW": Chinese, "fr,zh;q=0.5,en;q=0.4": Chinese, "en;q=0.1,zh": Chinese,
	} {
		if got := LanguageOf(&request("GET", "/", "", "Accept-Language: "+accepted).HTTP.Header); got != want {
			t.Errorf("%q gives %s, want %s", accepted, got, want)
		}
	}
}

func TestReturnStaysOnTheSite(t *testing.T) {
	for query, want := range map[string]string{
		"return=/shoes%3Fsize%3D9": "/shoes?size=9", "": "/", "return=shoes": "/",
		"return=https://other.test/": "/", "return=//other.test": "/", "return=/%5Cother.test": "/",
		"return=/%09/other.test": "/", "return=%20//other.test": "/", "return=javascript:alert(1)": "/",
	} {
		if got := Return(request("GET", "/page?"+query, "")).URL; got != want {
			t.Errorf("%q returns to %q, want %q", query, got, want)
		}
	}
	for referer, want := range map[string]string{
		"https://shop.test/shoes?a=1": "/shoes?a=1", "https://other.test/shoes": "/", "https://shop.test//other.test": "/",
	} {
		if got := Return(request("GET", "/page", "", "Referer: "+referer)).URL; got != want {
			t.Errorf("from %q it returns to %q, want %q", referer, got, want)
		}
	}
}

func TestRepeatPostsOnlyTheShopsOwnForm(t *testing.T) {
	const form, ours, from = "Content-Type: application/x-www-form-urlencoded", "Origin: https://shop.test", "Referer: https://shop.test/shoes"
	withheld := request("POST", "/buy", "", form, ours, from)
	withheld.NoBody = true
	back := Resume{URL: "/shoes"}
	for name, c := range map[string]struct {
		request *extract.Request
		want    Resume
	}{
		"a link":                     {request("GET", "/buy?sku=1", ""), Resume{URL: "/buy?sku=1"}},
		"a path that reads as a URL": {request("GET", "//other.test/buy", "", from), back},
		"a form":                     {request("POST", "/buy", "a=1&a=%3C+b", form, ours), Resume{"/buy", true, []Field{{"a", "1"}, {"a", "< b"}}}},
		"another site's form":        {request("POST", "/buy", "a=1", form, "Origin: https://other.test"), Resume{URL: "/"}},
		"no origin":                  {request("POST", "/buy", "a=1", form, from), back},
		"an upload":                  {request("POST", "/buy", "--x--", "Content-Type: multipart/form-data; boundary=x", ours, from), back},
		"a long form":                {request("POST", "/buy", "a="+strings.Repeat("1", maxForm), form, ours, from), back},
		"a form in GBK":              {request("POST", "/buy", "a=%D0%AC%D7%D3", form, ours, from), back},
		"a body that was not sent":   {withheld, back},
	} {
		if got := Repeat(c.request); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
