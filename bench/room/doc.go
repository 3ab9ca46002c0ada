// Package room tests the waiting room on the built programs, also from a browser.
package room
