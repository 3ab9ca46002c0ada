// Package setting lets the package that owns a part of the config report a
// mistake in it. The loader adds the file and the line.
package setting

import (
	"errors"
	"fmt"
	"strings"
)

// Error is a mistake at one key.
type Error struct {
	// Path is the key, such as "routes[0].limits[1].rate".
	Path string
	// Problem says what was found and what to write instead.
	Problem string
}

func (e *Error) Error() string { return e.Path + ": " + e.Problem }

// Errorf reports a mistake at path.
func Errorf(path, format string, args ...any) error {
	return &Error{Path: path, Problem: fmt.Sprintf(format, args...)}
}

// Under places err, which may be nil or a plain error, below the key parent.
func Under(parent string, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Path: parent, Problem: err.Error()}
	}
	if inner.Path != "" && !strings.HasPrefix(inner.Path, "[") {
		parent += "."
	}
	return &Error{Path: parent + inner.Path, Problem: inner.Problem}
}

// At is Under for one element of the list parent.
func At(parent string, index int, err error) error {
	return Under(fmt.Sprintf("%s[%d]", parent, index), err)
}
