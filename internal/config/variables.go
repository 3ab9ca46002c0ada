package config

import (
	"os"
	"regexp"

	"stockgate/internal/setting"
)

// reference matches the escape $${, a variable, or what is left of a broken one.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_][A-Za-z0-9_]*\})?`)

// braceless matches a $NAME that stands for a whole value, a password or a
// bearer token. Taken as text, it would be a secret that anyone can guess.
var braceless = regexp.MustCompile(`(^|[: ])\$[A-Z][A-Z0-9_]+($|@)`)

// expand replaces ${NAME} in every value. It runs on the parsed tree, so
// nothing in a variable is ever read as YAML.
func (n *node) expand() (err error) {
	if braceless.MatchString(n.written) {
		return setting.Errorf(n.path, "has a $NAME, which is not read from the environment; write ${NAME}")
	}
	n.text = reference.ReplaceAllStringFunc(n.written, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			err = setting.Errorf(n.path, "has a ${ that is not a variable; write ${NAME}, or $${ for those two characters")
			return ""
		}
		name := match[2 : len(match)-1]
		value := os.Getenv(name)
		if value == "" && err == nil {
			err = setting.Errorf(n.path, "the environment variable %s is unset or empty; export it, or write the value here", name)
		}
		return value
	})
	if n.text != n.written {
		n.typed = n.text
	}
	for _, child := range n.children {
		if err == nil {
			err = child.expand()
		}
	}
	return err
}
