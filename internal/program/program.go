// Package program is what the two commands do alike: flags, signals and the exit status.
package program

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs a command and exits 1 if it fails. The first SIGINT or SIGTERM ends
// the command's context, so that it drains. A second one ends the process.
func Main(cmd *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if build, ok := debug.ReadBuildInfo(); ok {
		cmd.Version = build.Main.Version
	}
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetFlagErrorFunc(UsageError)
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.Name(), err)
		os.Exit(1)
	}
}

// UsageError adds a command's one-line usage to a mistake in its arguments.
func UsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s", err, cmd.UseLine())
}

// ConfigFlag adds -c to a command.
func ConfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", "stockgate.yaml", "the config `file`")
}

// OnlyConfig refuses arguments, of which the likeliest is the config's name.
func OnlyConfig(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q is not an argument of this command; name a config with -c FILE", args[0])
	}
	return nil
}
