package extract

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// FoldRune maps all the cases of a letter to one. Going through upper case
// also joins the letters that Java does, such as the dotless i and i.
func FoldRune(c rune) rune {
	if c >= utf8.RuneSelf {
		return unicode.ToLower(unicode.ToUpper(c))
	}
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// isFiller reports whether some shop drops c from a name, or takes it for
// another such character: PHP reads "product.id" as "product_id", and Magento
// reads "cart_item" as "cartItem".
func isFiller(c rune) bool {
	switch c {
	case '_', '-', '.', ' ', '\t', '\'', '\\', '[', ']':
		return true
	}
	return false
}

// cutName removes key from the front of name, whatever their case and fillers.
func cutName(name, key string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(name, key); ok {
		return rest, true
	}
	for _, want := range key {
		for !isFiller(want) {
			got, size := utf8.DecodeRuneInString(name)
			name = name[size:]
			if size > 0 && FoldRune(got) == FoldRune(want) {
				break
			}
			if !isFiller(got) {
				return "", false
			}
		}
	}
	return name, true
}

// endsName reports whether rest adds nothing to the name before it.
func endsName(rest string) bool {
	rest = strings.TrimLeftFunc(rest, isFiller)
	return rest == "" || rest[0] == 0
}

// isPrivate tells "_id" from "id", which are different fields everywhere.
func isPrivate(name string) bool {
	name = strings.TrimLeft(name, " ")
	return name != "" && (name[0] == '_' || name[0] == '.')
}

// sameName reports whether some shop would take name for key.
func sameName(name, key string) bool {
	rest, ok := cutName(name, key)
	return ok && endsName(rest) && isPrivate(name) == isPrivate(key)
}
