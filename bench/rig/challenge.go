package rig

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// ChallengePath is where a gateway sets puzzles and takes their solutions.
const ChallengePath = "/.stockgate/challenge"

// Solve returns the solution to a puzzle, found as the manual tells an app to.
func Solve(puzzle Answer) string {
	salt := puzzle.Field("salt")
	want, _ := hex.DecodeString(puzzle.Field("challenge"))
	most, _ := strconv.Atoi(puzzle.Field("maxNumber"))
	for number := range most + 1 {
		if digest := sha256.Sum256([]byte(salt + strconv.Itoa(number))); string(digest[:]) == string(want) {
			return fmt.Sprintf(`{"number":%d,%s`, number, puzzle.Body[1:])
		}
	}
	return ""
}

// Submit sends a solution to the gateway at url.
func Submit(url, solution string, headers ...string) Answer {
	return Send(http.MethodPost, url+ChallengePath, solution, append([]string{"Content-Type: application/json"}, headers...)...)
}

// EarnPass fetches, solves and submits a puzzle. The pass is in the answer's Cookies.
func EarnPass(url string, headers ...string) Answer {
	return Submit(url, Solve(Send(http.MethodGet, url+ChallengePath, "", headers...)), headers...)
}

// Cookies is the header that sends back the cookies that the answer set.
func (a Answer) Cookies() string {
	var pairs []string
	for _, cookie := range a.Header.Values("Set-Cookie") {
		pair, _, _ := strings.Cut(cookie, ";")
		pairs = append(pairs, pair)
	}
	return "Cookie: " + strings.Join(pairs, "; ")
}
