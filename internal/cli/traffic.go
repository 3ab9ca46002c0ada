package cli

import (
	"context"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"stockgate/internal/app"
	"stockgate/stockd/client"
)

func trafficCommand() *cobra.Command {
	return withJSON(gatewayCommand("traffic", "Show what a gateway has decided, and the sale SKUs that no request has named", cobra.NoArgs,
		func(ctx context.Context, c call) error {
			traffic, err := client.Call[app.Traffic](ctx, c.api, http.MethodGet, app.TrafficPath, nil)
			if err != nil {
				return err
			}
			return c.result(traffic, func(t *table) { trafficRows(t, traffic) })
		}))
}

func trafficRows(t *table, traffic app.Traffic) {
	t.row("ROUTE", "RESULT", "MODE", "REQUESTS")
	for _, count := range traffic.Counts {
		mode := "enforced"
		if count.Shadow {
			mode = "shadow"
		}
		t.row(count.Route, count.Result, mode, count.Count)
	}
	if len(traffic.Unnamed) == 0 {
		return
	}
	const most = 20
	shown := strings.Join(traffic.Unnamed[:min(most, len(traffic.Unnamed))], ", ")
	if len(traffic.Unnamed) > most {
		shown += ", and more that --json lists"
	}
	t.line("")
	t.line("No request has named %s: %s", counted(len(traffic.Unnamed), "sale SKU"), shown)
	t.line("An id that the shop does not use protects nothing. Check the spelling.")
}
