package room

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"io"
	"os"
	"unicode/utf8"

	"stockgate/gateway/page"
	"stockgate/internal/setting"
)

//go:embed page.html
var pageHTML string

var builtInPage = page.New(pageHTML)

// View is what a page's template can show.
type View struct {
	page.Frame
	Status
	// Poll is the URL of the status.
	Poll string
}

// JSON is the status as a poll would give it.
func (v *View) JSON() json.RawMessage { return v.AppendJSON(nil) }

// ReadPage reads the shop's own template, which can use the parts of ours.
func (c *Config) ReadPage(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return setting.Errorf("page", "%v; name an HTML template, or leave it out for the built-in page", err)
	}
	if len(bytes.TrimSpace(text)) == 0 || !utf8.Valid(text) {
		return setting.Errorf("page", "%s is empty or not UTF-8; save the template as UTF-8", path)
	}
	own, err := page.New(pageHTML).Parse(string(text))
	if err == nil {
		err = own.Execute(io.Discard, &View{})
	}
	if err != nil {
		return setting.Errorf("page", "%v; docs/waiting-room.md lists what a template can use", err)
	}
	c.page = own
	return nil
}

// Render returns the room's page.
func (r *Room) Render(view *View) ([]byte, error) {
	var body bytes.Buffer
	err := r.page.Execute(&body, view)
	return body.Bytes(), err
}
