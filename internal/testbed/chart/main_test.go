package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheChartShowsTheCurrentFigures(t *testing.T) {
	page, err := os.ReadFile(source)
	require.NoError(t, err)
	want, err := draw(string(page))
	require.NoError(t, err)
	got, err := os.ReadFile(target)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "run make generate")
}
