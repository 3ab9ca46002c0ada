package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

func eventsCommand() *cobra.Command {
	return group("events", "See and replay the events that could not be delivered", deadLettersCommand(), replayCommand())
}

func deadLettersCommand() *cobra.Command {
	var (
		after string
		limit int
	)
	cmd := apiCommand("list", "List the dead letters", cobra.NoArgs, func(ctx context.Context, c call) error {
		dead, err := c.api.DeadEvents(ctx, after, limit)
		if err != nil {
			return err
		}
		defer noteMore(c, dead.Next)
		return c.result(dead, func(t *table) {
			t.row("ID", "TYPE", "RESERVATION", "AT", "FAILURES", "LAST ERROR")
			for _, d := range dead.Deliveries {
				t.row(d.Event.ID, d.Event.Type, d.Event.Reservation.ID, moment(d.Event.At), d.Failures, d.LastError)
			}
		})
	})
	pageFlags(cmd, &after, &limit)
	return withJSON(cmd)
}

func replayCommand() *cobra.Command {
	var all bool
	cmd := apiCommand("replay [ID...]", "Send dead letters again", cobra.ArbitraryArgs, func(ctx context.Context, c call) error {
		if all == (len(c.args) > 0) {
			return errors.New("give either the ids from stockgate events list, or --all")
		}
		replayed, err := c.api.ReplayEvents(ctx, c.args...)
		if err != nil {
			return err
		}
		if err := c.say("Queued %s for delivery.", counted(replayed, "event")); err != nil {
			return err
		}
		if replayed < int64(len(c.args)) {
			return errors.New("the other ids are not dead letters; stockgate events list shows those that are")
		}
		return nil
	})
	cmd.Flags().BoolVar(&all, "all", false, "replay every dead letter")
	return cmd
}
