package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"stockgate/internal/setting"
)

const maxFileBytes = 256 << 10

// GatewayKeys are the top-level keys that only the gateway reads.
var GatewayKeys = []string{
	"listen", "upstream", "tls", "trusted_proxies", "sidecar", "identity", "waiting_rooms",
	"routes", "cart", "shadow", "settle", "bots", "limits", "availability", "cors_origins",
}

// File is a pointer to a struct that embeds Common with the tag `yaml:",inline"`.
type File interface {
	common() *Common
	// Validate checks the keys beside Common, which is complete by then. Its
	// setting errors are given their line.
	Validate() error
}

// Load reads the whole file at path.
func Load(path string, into File) error {
	return load(path, into, into.common(), nil, into.Validate)
}

// LoadCommon reads the file at path without the gateway's keys, whose
// variables need not be set. It then applies the caller's own checks.
func LoadCommon(path string, checks ...func(*Common) error) (*Common, error) {
	var common Common
	err := load(path, &common, &common, GatewayKeys, func() error {
		for _, check := range checks {
			if err := check(&common); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &common, nil
}

func load(path string, into any, common *Common, ignored []string, validate func() error) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	root, err := parse(text)
	if err != nil {
		return locate(path, nil, err)
	}
	root.children = slices.DeleteFunc(root.children, func(child *node) bool { return slices.Contains(ignored, child.key) })
	root.ignored = ignored
	if err := root.expand(); err != nil {
		return locate(path, root, err)
	}
	if err := root.bind(reflect.ValueOf(into).Elem()); err != nil {
		return locate(path, root, err)
	}
	if err := common.prepare(filepath.Dir(path)); err != nil {
		return locate(path, root, err)
	}
	return locate(path, root, validate())
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read the config: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return "", fmt.Errorf("read the config: %w", err)
	}
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s: a config can be at most %d KiB", path, maxFileBytes>>10)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// lineError is a mistake found before there are keys to name.
type lineError struct {
	line    int
	problem string
}

func (e *lineError) Error() string { return e.problem }

// locate puts the file and the line before a mistake.
func locate(path string, root *node, err error) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", path, syntax.line, err)
	}
	mistake, ok := errors.AsType[*setting.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	if line := root.lineOf(mistake.Path); line > 0 {
		return fmt.Errorf("%s:%d: %w", path, line, mistake)
	}
	return fmt.Errorf("%s: %w", path, mistake)
}

// lineOf finds the key at path or, if it is missing, the one that should hold it.
func (n *node) lineOf(path string) int {
	best := n
	for _, child := range n.children {
		rest, ok := strings.CutPrefix(path, child.path)
		if ok && (rest == "" || rest[0] == '.' || rest[0] == '[') && len(child.path) > len(best.path) {
			best = child
		}
	}
	if best == n {
		return n.line
	}
	return best.lineOf(path)
}
