package app

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"go.uber.org/zap"

	"stockgate/gateway"
	"stockgate/gateway/room"
	"stockgate/internal/settle"
)

func startWithSpec(t *testing.T) (*App, *openapi3.T) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "sale.yaml")
	check(os.WriteFile(path, []byte("listen: 127.0.0.1:0\nadmin: {listen: '127.0.0.1:0', token: t}"), 0o600))
	config, err := Load(path)
	check(err)
	running, err := Start(t.Context(), config, zap.NewNop())
	check(err)
	t.Cleanup(func() { check(running.Close()) })
	spec, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	check(err)
	return running, spec
}

func TestOpenAPIDescribesTheGatewaysOwnCalls(t *testing.T) {
	running, spec := startWithSpec(t)
	described := map[string][]string{}
	for path, item := range spec.Paths.Map() {
		if strings.HasPrefix(path, "/v1/gateway/") {
			described[path] = slices.Sorted(maps.Keys(item.Operations()))
		}
	}
	if !maps.EqualFunc(described, running.methods, slices.Equal) {
		t.Errorf("described: %v\nserved:    %v", described, running.methods)
	}
	for name, value := range map[string]any{
		"Question": Question{}, "Explanation": gateway.Explanation{}, "Traffic": Traffic{}, "TrafficCount": gateway.Count{},
		"ShopAudit": settle.Audit{}, "Mismatch": settle.Mismatch{}, "Rooms": Rooms{}, "Room": room.Stats{},
	} {
		properties := spec.Components.Schemas[name].Value.Properties
		fields := reflect.VisibleFields(reflect.TypeOf(value))
		if len(fields) != len(properties) || slices.ContainsFunc(fields, func(field reflect.StructField) bool {
			return properties[strings.Split(field.Tag.Get("json"), ",")[0]] == nil
		}) {
			t.Errorf("%s is described with %v, unlike %T", name, slices.Sorted(maps.Keys(properties)), value)
		}
	}
}

func TestAWrongMethodIsToldTheRightOne(t *testing.T) {
	running, _ := startWithSpec(t)
	request, answer := httptest.NewRequest(http.MethodGet, ExplainPath, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer t")
	running.Node.Admin.ServeHTTP(answer, request)
	if answer.Code != http.StatusMethodNotAllowed || answer.Header().Get("Allow") != http.MethodPost {
		t.Errorf("got %d, Allow %q: %s", answer.Code, answer.Header().Get("Allow"), answer.Body)
	}
}
