package node

import (
	"bytes"
	"log"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"stockgate/internal/config"
)

// Each message is written logBurst times in a logWindow and then dropped, so
// the size of the log depends on time, not on traffic.
const (
	logWindow = 10 * time.Second
	logBurst  = 10
)

// NewLogger returns a sampled logger on standard error, for a loaded config.
func NewLogger(cfg config.Log) *zap.Logger { return newLogger(cfg, zapcore.Lock(os.Stderr)) }

func newLogger(cfg config.Log, out zapcore.WriteSyncer) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(encoding)
	if cfg.Format == "text" {
		encoder = zapcore.NewConsoleEncoder(encoding)
	}
	level, _ := zapcore.ParseLevel(cfg.Level) // Loading has checked it.
	return zap.New(zapcore.NewSamplerWithOptions(zapcore.NewCore(encoder, out, level), logWindow, logBurst, 0))
}

// stdLog serves net/http. Its lines go under one message, because the sampler
// would count each distinct line by itself.
func (n *Node) stdLog(message string) *log.Logger {
	return log.New(logLines{n.Log, message}, "", 0)
}

type logLines struct {
	to      *zap.Logger
	message string
}

func (l logLines) Write(line []byte) (int, error) {
	l.to.Warn(l.message, zap.ByteString("error", bytes.TrimSpace(line)))
	return len(line), nil
}
