package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"stockgate/gateway/lists"
	"stockgate/internal/app"
	"stockgate/stockd/client"
)

const subjectHelp = ": user:NAME, device:ID, an address or a range"

func allowCommand() *cobra.Command {
	return operatorsList(lists.Allow, "Spare clients the limits, bans and challenges")
}

func denyCommand() *cobra.Command { return operatorsList(lists.Deny, "Refuse clients outright") }

func operatorsList(list lists.List, short string) *cobra.Command {
	return group(string(list), short, listAddCommand(list), listShowCommand(list),
		listRemoveCommand(list, "remove", "Take subjects off the list"))
}

func bansCommand() *cobra.Command {
	return group("bans", "See and lift the bans on clients who kept pushing", listShowCommand(lists.Bans),
		listRemoveCommand(lists.Bans, "lift", "End bans, and start their count afresh"))
}

func listAddCommand(list lists.List) *cobra.Command {
	var addition app.ListAddition
	cmd := gatewayCommand("add SUBJECT...", "Put subjects on the list"+subjectHelp, cobra.MinimumNArgs(1), func(ctx context.Context, c call) error {
		addition.Subjects = c.args
		return changeList(ctx, c, app.ListPath(list), addition, "Added %s to the "+string(list)+" list.")
	})
	optional(cmd, &addition.For, "for", "how `long` the entries last (until they are removed)", asDuration)
	cmd.Flags().StringVar(&addition.Reason, "reason", "", "a `note` for the list; clients never see it")
	return withJSON(cmd)
}

func listRemoveCommand(list lists.List, verb, short string) *cobra.Command {
	return withJSON(gatewayCommand(verb+" SUBJECT...", short+subjectHelp, cobra.MinimumNArgs(1), func(ctx context.Context, c call) error {
		return changeList(ctx, c, app.ListPath(list)+"/remove", app.ListRemoval{Subjects: c.args}, "Took %s off the "+string(list)+" list.")
	}))
}

func changeList[Body app.ListAddition | app.ListRemoval](ctx context.Context, c call, path string, body Body, done string) error {
	change, err := client.Call[app.ListChange](ctx, c.api, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	if !change.Stored {
		c.note("The change could not be stored yet, and holds on this gateway alone until it is. The gateway's log says why.")
	}
	return c.result(change, func(t *table) { t.line(done, counted(len(change.Subjects), "subject")) })
}

func listShowCommand(list lists.List) *cobra.Command {
	return withJSON(gatewayCommand("list", "Show the entries that are in force", cobra.NoArgs, func(ctx context.Context, c call) error {
		listing, err := client.Call[app.Listing](ctx, c.api, http.MethodGet, app.ListPath(list), nil)
		if err != nil {
			return err
		}
		return c.result(listing.Entries, func(t *table) {
			t.row("SUBJECT", "UNTIL", "SOURCE", "REASON")
			for _, entry := range listing.Entries {
				t.row(entry.Subject, moment(entry.Until), sourceOf(entry), entry.Reason)
			}
		})
	}))
}

func sourceOf(entry lists.Entry) string {
	switch {
	case entry.Configured:
		return "config"
	case entry.List == lists.Bans:
		return counted(entry.Count, "ban") + " in a row"
	}
	return "operator"
}
