package extract

import "testing"

func TestIndexTellsLookalikesFromOtherProducts(t *testing.T) {
	const uuid = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
	index := NewIndex(map[string]string{"42": "tv", "Cafe-Mug": "mug", uuid: "hat", "1234567890123456789": "car"})
	for _, c := range []struct {
		sku string
		how Found
		ids []string
	}{
		{"tv", Exact, []string{"42"}},
		{"tv", Lookalike, []string{
			"042", "+42", "-42", "42.0", "42.", "42.9", "41.6", "4.2e1", "4.2E+1", "420e-1", ".42e2", "42e5", "0x2A", "0X2a", "#2a", "052", "0o52", "0b101010",
			"42abc", "42 x", "42-", "42;x", "42.json", "4_2", "4,2", "7,42", " 42", "42 ", "\t42\n", "42\x00", `"42"`, "\u00a042", "４２", "٤٢", "%342",
			"4294967338", "18446744073709551658", "00000000000000000000000000000042",
		}},
		{"mug", Lookalike, []string{"cafe-mug", "CAFE-MUG ", "Café-Mug", "Cafe\u200b-Mug", "Cafe-Mug.json", "Cafe-Mug\x00x", "x,Cafe-Mug", "Cafe%2DMug"}},
		{"hat", Lookalike, []string{"3F2504E0-4F89-41D3-9A0C-0305E82C3301", "3f2504e04f8941d39a0c0305e82c3301", "{" + uuid + "}", "urn:uuid:" + uuid}},
		{"car", Lookalike, []string{"01234567890123456789", "1234567890123456789.0"}},
		{"tv", Prefixed, []string{
			"42-inch-tv", "42in_tv", "42-2", "42f1c77bcf86cd7994390112", "042ARZ3NDEKTSV4RRFFQ69G5FA",
			"42a1b2c3-4f89-41d3-9a0c-0305e82c3301", "42e00000-4f89-41d3-9a0c-0305e82c3301", "00000042-0000-4000-8000-000000000000",
		}},
		{"", Absent, []string{
			"", "4", "43", "420", "142", "4.2", "x42", "420-inch-tv", "Cafe-Mug-2", "CafeMug", "1234567890123456788",
			"3f2504e0-4f89-41d3-9a0c-0305e82c3302",
		}},
	} {
		for _, id := range c.ids {
			if sku, how := index.Find([]byte(id)); sku != c.sku || how != c.how {
				t.Errorf("Find(%q) = %q, %d; want %q, %d", id, sku, how, c.sku, c.how)
			}
		}
	}
}
