package middleware_test

import (
	"maps"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
	"stockgate/middleware"
)

// shop answers with the status in the query, and shows the headers that it got.
func shop(ctx *fasthttp.RequestCtx) {
	if ctx.QueryArgs().Has("panic") {
		ctx.SetStatusCode(http.StatusBadRequest)
		panic("after the order, perhaps")
	}
	ctx.SetStatusCode(ctx.QueryArgs().GetUintOrZero("status"))
	ctx.SetBodyString(ctx.Request.Header.String())
}

func TestTheExamplesConfigGuardsAHandler(t *testing.T) {
	t.Setenv("STOCKGATE_ADMIN_TOKEN", rig.Token)
	example, err := os.ReadFile("example/stockgate.yaml")
	if err != nil {
		t.Fatal(err)
	}
	admin := testenv.FreeAddr(t)
	text := strings.NewReplacer("127.0.0.1:8081", admin, "20/s", "1000/s").Replace(string(example))
	gate, err := middleware.Open(t.Context(), rig.WriteFile(t, t.TempDir(), "c.yaml", text), zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer gate.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	guarded := gate.Wrap(shop)
	server := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		defer func() { _ = recover() }()
		guarded(ctx)
	}}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Shutdown() }()

	url := "http://" + listener.Addr().String()
	sku := func(method, body string) rig.Answer {
		return rig.Send(method, "http://"+admin+"/v1/skus/a", body, "Authorization: Bearer "+rig.Token)
	}
	sku(http.MethodPut, `{"total": 6}`)
	testenv.Eventually(t, "readiness", func() bool { return rig.Send(http.MethodGet, "http://"+admin+"/readyz", "").Status == http.StatusOK })

	forged := []string{"Stockgate-Reservation: forged", "Stockgate-Reservation: forged", "stockgate_other: forged"}
	page := rig.Send(http.MethodGet, url+"/?status=200", "", forged...)
	declined := rig.Send(http.MethodPost, url+"/orders/a?status=400", "", forged...)
	if strings.Contains(string(page.Body)+string(declined.Body), "forged") || strings.Count(string(declined.Body), middleware.ReservationHeader) != 1 {
		t.Errorf("the handler got\n%s\nand\n%s", page.Body, declined.Body)
	}
	if declined.Header.Get("Set-Cookie") == "" {
		t.Error("the guest got no device cookie")
	}
	rig.Send(http.MethodPost, url+"/orders/a?panic", "")

	answers := rig.Crowd(40, func(i int) rig.Answer {
		return rig.Persist(func() rig.Answer { return rig.Send(http.MethodPost, url+"/orders/a?status=201&n="+strconv.Itoa(i), "") })
	})
	if got, want := rig.Tally(answers), (map[string]int{"201": 5, "409 sold_out": 35}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := sku(http.MethodGet, ""); got.Field("sold") != "5" || got.Field("held") != "1" {
		t.Errorf("the declined unit must be sold again, and the panic's held: %s", got.Body)
	}
}
