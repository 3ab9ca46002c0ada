// Command withservers runs a command with one MySQL and one MariaDB for all of
// its tests to share, so that each test package need not start its own. The
// servers end when it does.
package main

import (
	"log"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"

	"stockgate/internal/testenv"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: withservers COMMAND [ARGUMENT...]")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(command string, args []string) error {
	var starting errgroup.Group
	for _, server := range testenv.SharedServers() {
		starting.Go(func() error {
			dsn, err := server.Admin()
			if err != nil {
				return err
			}
			return os.Setenv(server.Variable, dsn)
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	cmd := exec.Command(command, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
