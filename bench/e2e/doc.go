// Package e2e tests the built programs from outside, on real stores.
package e2e
