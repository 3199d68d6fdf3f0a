package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

func TestRecyclerHasNoMoreRightsThanItNeeds(t *testing.T) {
	t.Parallel()
	s := bed.Sandbox(t)
	recycler := s.As(cluster.SystemNamespace, "pvkeeper-recycler")
	own := " -n " + cluster.SystemNamespace
	for right, want := range map[string]string{
		"create pods" + own: "yes", "create pvc" + own: "yes", "patch pv": "yes",
		"create pods": "no", "delete pods": "no", "create pvc": "no", "delete pvc": "no", "delete pv": "no", "patch nodes": "no",
		"get secrets" + own: "no", "list secrets": "no", "patch deployments" + own: "no",
	} {
		assert.Equal(t, want+"\n", recycler.Kubectl(append([]string{"auth", "can-i"}, strings.Fields(right)...)...).Stdout, right)
	}

	var roles struct {
		Items []struct{ Rules json.RawMessage }
	}
	listed := s.Kubectl("get", "roles,clusterroles", "-A", "-l", "app.kubernetes.io/name=pvkeeper", "-o", "json").OK()
	require.NoError(t, json.Unmarshal([]byte(listed), &roles))
	require.NotEmpty(t, roles.Items)
	for _, role := range roles.Items {
		assert.NotRegexp(t, `\*|"secrets"`, string(role.Rules))
	}
}
