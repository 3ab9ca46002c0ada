package extract

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func graphQL(query, more string) string { return fmt.Sprintf(`{"query":%q%s}`, query, more) }

func TestItemsInGraphQL(t *testing.T) {
	const (
		add       = `mutation { add(id: 8, qty: 2) { id } }`
		defaulted = `mutation($v: ID = 8) { add(id: $v) }`
		two       = `mutation A { add(id: 7) } mutation B { add(id: 8) }`
		skippable = `mutation($s: Boolean = false) { a: add(id: 8) @skip(if: $s) b: add(id: 7) @include(if: $s) }`
	)
	inJSON := func(query, more, want string) itemCase { return itemCase{"", asJSON, graphQL(query, more), want} }
	upload := func(target string) string {
		return multipartOf("operations", graphQL(defaulted, `,"variables":{"v":7,"file":null}`), "map", `{"0":["`+target+`"]}`, "0", "8")
	}
	checkItems(t, items(t, "graphql:add.id | graphql:addMany.lines[].id", "graphql:add.qty | graphql:addMany.lines[].qty"), []itemCase{
		inJSON(add, `,"variables":null,"operationName":null`, "8*2"),
		inJSON(`mutation { other: add(id: "\u0038") add: remove(id: 7) }`, "", "8*1"),
		inJSON("mutation { # add(id: 7)\n add(id: \"\"\"8\"\"\", note: \"add(id: 7)\") }", "", "8*1"),
		inJSON(`mutation { a: add(id: 8) b: add(id: 8, qty: 3) }`, "", "8*1 8*3"),
		inJSON(`mutation { add(id: 8) { id } add(id: 8) { total } }`, "", "8*1"),
		inJSON(`mutation { add(id: 7, id: 8) }`, "", refused),
		inJSON(`{ product { add(id: 8) } }`, "", noSKU),
		inJSON(`mutation { ...F ... on Mutation { b: add(id: 7) } ...F } fragment F on Mutation { ...G } fragment G on Mutation { add(id: 8) ...F }`, "", "8*1 7*1"),
		inJSON(`mutation { ...F } fragment F on M { add(id: 7) } fragment F on M { add(id: 8) }`, "", refused),
		inJSON(`mutation { add(id: 8`, "", refused),
		inJSON(`mutation($n: Int) { add(id: 7) addMany(lines: [{id: 8, qty: $n}, {id: 9}]) }`, `,"variables":{"n":4}`, "7*1 8*4 9*1"),
		inJSON(`mutation($l: [Line]) { addMany(lines: $l) }`, `,"variables":{"l":{"id":8,"qty":2}}`, "8*2"),

		inJSON(defaulted, "", "8*1"),
		inJSON(defaulted, `,"variables":{"v":"7","id":9}`, "7*1"),
		inJSON(defaulted, `,"variables":"{\"v\":7}"`, "7*1"),
		inJSON(defaulted, `,"variables":{"v":null}`, "8*1"),
		inJSON(defaulted, `,"variables":{"v":7,"v":8}`, refused),
		inJSON(defaulted, `,"Variables":{"v":7}`, refused),
		inJSON(defaulted, `,"variables":null,"variables":{"v":7}`, refused),
		{"variables=" + url.QueryEscape(`{"v":7}`), asJSON, graphQL(defaulted, ""), refused},
		{"variables[v]=7&query=" + url.QueryEscape(defaulted), "", "", refused},

		inJSON(two, `,"operationName":"B"`, "8*1"),
		inJSON(two, "", refused),
		{"operationName=A", asJSON, graphQL(two, ""), refused},
		{"operationName=B&languageCode=en", asJSON, graphQL(two, `,"operationName":"B"`), "8*1"},
		inJSON(skippable, "", "8*1"),
		inJSON(skippable, `,"variables":{"s":true}`, "7*1"),
		inJSON(skippable, `,"variables":{"s":"true"}`, refused),

		{"", asJSON, "[" + graphQL(add, "") + "," + graphQL(`{ me }`, "") + "," + graphQL(add, "") + "]", "8*2 8*2"},
		{"query=" + url.QueryEscape(add), "", "", "8*2"},
		{"query=" + url.QueryEscape(add), asJSON, graphQL(`{ me }`, ""), refused},
		{"", asForm, "query=" + url.QueryEscape(add), "8*2"},
		{"", asForm, graphQL(`{ me }`, `,"x":"&query=`+url.QueryEscape(add)+`&"`), refused},
		{"", asText, graphQL(add, ""), "8*2"},
		{"", "Content-Type: application/graphql", add, "8*2"},
		{"", asPart, upload("variables.file"), "7*1"},
		{"", asPart, upload("variables.v"), refused},
		{"", asPart, upload("query"), refused},
		{"", "Sec-WebSocket-Key: a2V5", "", refused},
	})
}

func TestPersistedQueriesNeedTheirText(t *testing.T) {
	const query = `{ me }`
	hash := func(text string) string {
		return fmt.Sprintf(`"extensions":{"persistedQuery":{"version":1,"sha256Hash":"%x"}}`, sha256.Sum256([]byte(text)))
	}
	for body, want := range map[string]error{
		"{" + hash(query) + "}":               ErrPersistedQuery,
		`{"id":"17"}`:                         ErrPersistedQuery,
		`{"operationName":"Buy"}`:             ErrPersistedQuery,
		graphQL(query, `,"documentId":"17"`):  ErrPersistedQuery,
		graphQL(query, ","+hash("{ other }")): ErrPersistedQuery,
		graphQL(query, ","+hash(query)):       nil,
		"":                                    nil,
	} {
		if _, err := post(t, "/", body, asJSON).Calls(); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", body, err, want)
		}
	}
}

func TestGraphQLCannotMultiplyItself(t *testing.T) {
	var aliases, doubling strings.Builder
	for i := range MaxCalls + 1 {
		fmt.Fprintf(&aliases, "a%d: add(id: $v) ", i)
		fmt.Fprintf(&doubling, "fragment F%d on M { ...F%d ...F%[2]d } ", i, i+1)
	}
	large := strings.Repeat("x", MaxBody/2)
	checkItems(t, items(t, "graphql:add.id", ""), []itemCase{
		{"", asJSON, graphQL(fmt.Sprintf("{ ...F0 } %s fragment F%d on M { add(id: 8) }", &doubling, MaxCalls+1), ""), "8*1"},
		{"", asJSON, graphQL("{"+aliases.String()+"}", ""), tooLarge},
		{"", asJSON, graphQL("{ add(id: [$v, $v, $v]) }", `,"variables":{"v":"`+large+`"}`), tooLarge},
		{"", asJSON, graphQL("{ me } #"+large, ""), tooLarge},
		{"", asJSON, "[" + strings.Repeat(graphQL("{ me }", "")+",", MaxCalls) + "{}]", tooLarge},
		{"", asPart, multipartOf("query", "{ me } #"+large[:MaxQuery/2], "operations", "[{},{},{}]"), tooLarge},
		{"", asJSON, graphQL(strings.Repeat("{a", 100_000), ""), refused},
	})
}
