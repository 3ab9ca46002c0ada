package gateway

import (
	"stockgate/gateway/challenge"
	"stockgate/internal/setting"
)

// BotsConfig is the `bots:` key.
type BotsConfig struct {
	Challenge challenge.Config `yaml:"challenge"`
}

func checkBots(config *Config) error {
	return setting.Under("challenge", config.Bots.Challenge.Validate())
}

func checkChallenge(when string) error {
	if when != "" && when != challengeAlways && when != challengeSuspicious {
		return setting.Errorf("challenge", "must be always or suspicious (got %q); leave it out for no challenge", when)
	}
	return nil
}
