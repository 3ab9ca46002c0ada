package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"stockgate/gateway"
	"stockgate/internal/app"
	"stockgate/stockd/client"
)

func explainCommand() *cobra.Command {
	var (
		headers    []string
		body, from string
	)
	cmd := withJSON(gatewayCommand("explain METHOD URL", "Show how a running gateway reads a request, and the verdict it would get", cobra.ExactArgs(2),
		func(ctx context.Context, c call) error {
			peer, err := netip.ParseAddr(from)
			if err != nil {
				return fmt.Errorf("--from %q is not an IP address", from)
			}
			request, err := rawRequest(c.args[0], c.args[1], headers, body)
			if err != nil {
				return err
			}
			explained, err := client.Call[gateway.Explanation](ctx, c.api, http.MethodPost, app.ExplainPath, app.Question{Request: request, Peer: peer})
			if err != nil {
				return err
			}
			return c.result(explained, func(t *table) { explanationRows(t, &explained) })
		}))
	cmd.Example = `  stockgate explain POST '/buy?sku=1001' -H 'Authorization: Bearer eyJ...'`
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a header, as `'Name: value'`")
	cmd.Flags().StringVarP(&body, "data", "d", "", "the request's `body`")
	cmd.Flags().StringVar(&from, "from", "127.0.0.1", "the `address` that it connects from")
	return cmd
}

// rawRequest keeps the path as it was typed, since its spelling may be the question.
func rawRequest(method, target string, headers []string, body string) ([]byte, error) {
	host := "localhost"
	if parsed, err := url.Parse(target); err == nil && parsed.Scheme != "" {
		host, target = parsed.Host, parsed.RequestURI()
	}
	if !strings.HasPrefix(target, "/") {
		return nil, errors.New("the URL must start with /, http:// or https://")
	}
	header := http.Header{}
	for i, line := range headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			// Its text is not quoted, since it may be a credential.
			return nil, fmt.Errorf("header %d has no colon; write it as 'Name: value'", i+1)
		}
		header.Add(name, value)
	}
	if header.Get("Host") == "" {
		header.Set("Host", host)
	}
	header.Set("Content-Length", fmt.Sprint(len(body)))
	request := bytes.NewBufferString(strings.ToUpper(method) + " " + target + " HTTP/1.1\r\n")
	err := header.Write(request)
	return append(request.Bytes(), "\r\n"+body...), err
}

func explanationRows(t *table, e *gateway.Explanation) {
	t.row("route", e.Route)
	t.row("address", e.Address)
	t.row("device", e.Device)
	t.row("user", e.User)
	t.row("buyer", e.Buyer)
	t.row("items", itemList(e.Items))
	verdict := e.Verdict
	if e.Status != 0 {
		verdict = strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Status, e.Verdict, e.Detail), ": ")
	}
	t.row("verdict", verdict)
	if e.Shadow {
		t.line("The route is in shadow mode, so the request would pass to the shop all the same.")
	}
}
