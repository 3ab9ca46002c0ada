package extract

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	errTooManyFields = fmt.Errorf("%w: a query or a form may have %d fields", ErrTooLarge, MaxFields)
	errMultipart     = errors.New("the multipart body is malformed, or can be read in more than one way")
)

type field struct{ name, value string }

func (r *Request) queryFields() ([]field, error) {
	if !r.query.done {
		_, _, query := r.Target()
		r.query.set(r.appendFields(r.query.value[:0], asString(query)))
	}
	return r.query.value, r.query.err
}

func (r *Request) formFields() ([]field, error) {
	if !r.form.done {
		r.form.set(r.parseForm(r.form.value[:0]))
	}
	return r.form.value, r.form.err
}

func (r *Request) parseForm(fields []field) ([]field, error) {
	kind := r.bodyType()
	if kind != formBody && kind != multipartBody && kind != untypedBody {
		return fields, nil
	}
	body, err := r.plainBody()
	if err != nil || body == "" {
		return fields, err
	}
	if kind == multipartBody {
		return appendParts(fields, string(r.HTTP.Header.ContentType()), body)
	}
	return r.appendFields(fields, body)
}

// appendFields parses URL-encoded text. Some shops also end a value at ";" or
// "#", so a pair that has one is read both ways.
func (r *Request) appendFields(fields []field, text string) ([]field, error) {
	for pair := range strings.SplitSeq(text, "&") {
		fields = r.appendField(fields, pair)
		if strings.IndexByte(pair, ';') >= 0 || strings.IndexByte(pair, '#') >= 0 {
			for piece := range strings.FieldsFuncSeq(pair, func(c rune) bool { return c == ';' || c == '#' }) {
				if fields = r.appendField(fields, piece); len(fields) > MaxFields {
					break
				}
			}
		}
		if len(fields) > MaxFields {
			return fields[:0], errTooManyFields
		}
	}
	return fields, nil
}

func (r *Request) appendField(fields []field, pair string) []field {
	if pair == "" {
		return fields
	}
	name, value, _ := strings.Cut(pair, "=")
	return append(fields, field{r.unescape(name), r.unescape(value)})
}

func (r *Request) unescape(s string) string {
	if strings.IndexByte(s, '%') < 0 && strings.IndexByte(s, '+') < 0 {
		return s
	}
	start := len(r.text)
	r.text = AppendUnescaped(r.text, s, ' ')
	return asString(r.text[start:])
}

// AppendUnescaped decodes percent escapes, with the %uXXXX of ASP.NET, and
// writes plus for "+". Like most shops, it keeps a malformed escape as text.
func AppendUnescaped(dst []byte, s string, plus byte) []byte {
	for i := 0; i < len(s); i++ {
		switch rest := s[i+1:]; {
		case s[i] == '+':
			dst = append(dst, plus)
		case s[i] == '%' && len(rest) >= 2 && isHex(rest[:2]):
			code, _ := strconv.ParseUint(rest[:2], 16, 8)
			dst = append(dst, byte(code))
			i += 2
		case s[i] == '%' && len(rest) >= 5 && rest[0]|0x20 == 'u' && isHex(rest[1:5]):
			code, _ := strconv.ParseUint(rest[1:5], 16, 16)
			dst = utf8.AppendRune(dst, rune(code))
			i += 5
		default:
			dst = append(dst, s[i])
		}
	}
	return dst
}

func isHex(s string) bool {
	for i := range len(s) {
		if digitValue(s[i]) >= 16 {
			return false
		}
	}
	return true
}

// appendParts parses a multipart body, and refuses the features on which
// parsers are known to differ.
func appendParts(fields []field, contentType, body string) ([]field, error) {
	_, parameters, err := mime.ParseMediaType(contentType)
	boundary := parameters["boundary"]
	delete(parameters, "charset")
	if err != nil || boundary == "" || len(parameters) > 1 || strings.ContainsAny(contentType, `\,`) || strings.Contains(contentType, "*=") {
		return fields, errMultipart
	}
	delimiters := strings.Count(body, "--"+boundary)
	if delimiters > MaxFields+1 {
		return fields, errTooManyFields
	}
	reader := multipart.NewReader(strings.NewReader(body), boundary)
	for {
		part, err := reader.NextRawPart()
		// A delimiter that this parser skipped may start a part for another.
		if err == io.EOF && delimiters == len(fields)+1 { //nolint:errorlint // a wrapped EOF is a truncated body
			return fields, nil
		}
		if err != nil {
			return fields[:0], errMultipart
		}
		next, err := readPart(part)
		if err != nil {
			return fields[:0], err
		}
		fields = append(fields, next)
	}
}

func readPart(part *multipart.Part) (field, error) {
	dispositions := part.Header.Values("Content-Disposition")
	if len(dispositions) != 1 || hasOddName(dispositions[0]) {
		return field{}, errMultipart
	}
	for _, encoding := range part.Header.Values("Content-Transfer-Encoding") {
		if e := strings.ToLower(encoding); e != "binary" && e != "8bit" && e != "7bit" {
			return field{}, errMultipart
		}
	}
	content, err := io.ReadAll(part)
	name, value := part.FormName(), asString(content)
	if err != nil || name == "" {
		return field{}, errMultipart
	}
	if name == "_charset_" && !readsAsUTF8(value, value) {
		return field{}, errCharset
	}
	if part.FileName() == "" {
		err = checkCharset(strings.Join(part.Header.Values("Content-Type"), ";"), value)
	}
	return field{name, value}, err
}

// hasOddName reports whether a parser that is careless about quotes, or that
// decodes more, could find another name in a Content-Disposition.
func hasOddName(disposition string) bool {
	names := 0
	for parameter := range strings.SplitSeq(disposition, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(parameter), "=")
		if hasPrefixFold(key, "name") {
			names++
			if len(key) > len("name") || strings.Contains(value, "=?") || strings.Contains(value, "%") {
				return true
			}
		}
	}
	return names != 1
}
