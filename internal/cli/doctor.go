package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"stockgate/internal/config"
	"stockgate/internal/doctor"
	"stockgate/internal/program"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check Redis and MySQL and say what to change; exits 1 on a failure", Args: program.OnlyConfig}
	path := program.ConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.LoadCommon(*path)
		if err != nil {
			return err
		}
		findings := doctor.Examine(cmd.Context(), cfg)
		if err := newPrinter(cmd).result(findings, func(t *table) { findingRows(t, findings) }); err != nil {
			return err
		}
		failed := 0
		for _, finding := range findings {
			if finding.Severity == doctor.Fail {
				failed++
			}
		}
		if failed > 0 {
			return fmt.Errorf("%s failed", counted(failed, "check"))
		}
		return nil
	}
	return withJSON(cmd)
}

func findingRows(t *table, findings []doctor.Finding) {
	for _, finding := range findings {
		t.row(finding.Severity, finding.Check, finding.Detail)
		if finding.Fix != "" {
			t.row(" ", " ", "fix: "+finding.Fix)
		}
	}
}
