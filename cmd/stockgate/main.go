// Command stockgate is the flash-sale gateway and its command line.
package main

import (
	"stockgate/internal/cli"
	"stockgate/internal/program"
)

func main() { program.Main(cli.New()) }
