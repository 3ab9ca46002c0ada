package stockd

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// role is what a token may do. Each includes the one before.
type role int

const (
	nobody role = iota
	service
	admin
)

// tokens holds digests, so that a comparison's time does not reveal a length.
type tokens struct{ admin, service [sha256.Size]byte }

func newTokens(adminToken, serviceToken string) tokens {
	return tokens{sha256.Sum256([]byte(adminToken)), sha256.Sum256([]byte(serviceToken))}
}

func (t tokens) roleOf(r *http.Request) role {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// An empty token would match one that is not configured.
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nobody
	}
	digest := sha256.Sum256([]byte(token))
	switch {
	case subtle.ConstantTimeCompare(digest[:], t.admin[:]) == 1:
		return admin
	case subtle.ConstantTimeCompare(digest[:], t.service[:]) == 1:
		return service
	}
	return nobody
}

func (t tokens) require(needed role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch has := t.roleOf(r); {
		case has == nobody:
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeProblem(w, wire.ProblemOf(stock.Refuse(wire.Unauthorized, "send admin.token or admin.service_token as Authorization: Bearer <token>")))
		case has < needed:
			writeProblem(w, wire.ProblemOf(stock.Refuse(wire.Forbidden, "this call needs admin.token, not the service token")))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Authorize lets only the admin token through to next.
func Authorize(token, serviceToken string, next http.Handler) http.Handler {
	return newTokens(token, serviceToken).require(admin, next)
}
