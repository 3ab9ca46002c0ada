package challenge

import (
	"bytes"
	_ "embed"

	"stockgate/gateway/page"
)

//go:embed page.html
var pageHTML string

var solvingPage = page.New(pageHTML)

// Page returns the page that fetches a puzzle from url, solves it and moves on.
func Page(frame page.Frame, url string) ([]byte, error) {
	var body bytes.Buffer
	err := solvingPage.Execute(&body, struct {
		page.Frame
		URL string
	}{frame, url})
	return body.Bytes(), err
}
