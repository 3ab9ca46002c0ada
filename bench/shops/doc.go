// Package shops tests the files in configs/ against the shops that they are for.
//
// `make test-shops` runs each scenario on a real Vendure and a real Medusa, and
// counts the orders in their tables. With ARGS=-record it also writes what they
// said to testdata/, from where `make test` plays it back to the same scenarios.
package shops
