package settle

import (
	"strings"
	"testing"
)

func TestConfigMistakes(t *testing.T) {
	hook, poll := webhookYAML("id: json:id"), pollYAML("id: json:id", changes, lookupBy("id={order}"))
	for _, test := range []struct{ text, old, replacement, want string }{
		{hook, "name: shop", "name: a/b", "webhooks[0].name"},
		{hook, secret, "hunter2", "webhooks[0].secret: is too short"},
		{hook, "{header: X-Signature}", "standard", "not a Standard Webhooks secret"},
		{hook, "{header: X-Signature}", "paypal", "must be standard, stripe"},
		{hook, "X-Signature", "X-Signature, algorithm: md5", "signature.algorithm"},
		{hook, "X-Signature", "X-Signature, timestamp: X-Time, signed: '{body}'", "signature.signed"},
		{hook, "id: json:id", "id: header:X-Order", "order.id"},
		{hook, "id: json:id", "ref: json:id", "nothing to find a reservation by"},
		{hook, "id: json:id", "buyer: json:user", "add id, created and sku"},
		{hook, "id: json:id", "id: json:id, refunds: {from: json:refunds}", "order.refunds"},
		{hook, "cancelled: cancelled", "cancelled: paid", "is also under paid"},
		{poll, "&offset={offset}", "", "only the first page"},
		{poll, "{offset}", "{cursor}", "{cursor} and next go together"},
		{poll, "{since}", "{when}", "{when} has no value"},
		{poll, "id={order}", "id=1", "names no purchase"},
		{poll, "total: json:data.count", "none: {status: 404}", "lookup[0].none: must name something"},
		{poll, "total: json:data.count", "none: {json: {order: null}}", "lookup[0].none: must name something"},
		{poll, "total: json:data.count", "none: {status: 44, body: gone}", "lookup[0].none.status"},
		{poll, "session-0", "'{token}'", "login and a header with {token}"},
		{poll, "session-0}", `'{token}'}, login: {request: POST /login, token: json:t, body: '{"password": hunter2}'}`, "login.body: is not JSON"},
		{poll, lookupBy("id={order}"), `cancel: {request: "POST /{order}"}`, "needs a lookup"},
		{poll, "every: 20ms", `cancel: {request: POST /cancel-all}`, "must name its order"},
	} {
		_, err := load(t, strings.ReplaceAll(strings.Replace(test.text, test.old, test.replacement, 1), "Bearer '", "'"))
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v; want %q, and no secret", test.replacement, err, test.want)
		}
	}
}
