#!/bin/sh
# Renders the plain manifests from the chart, into the given folder.
set -eu
deploy=$(dirname "$0")
out=${1:-$deploy/manifests}

render() {
	file=$1
	shift
	manifest=$(helm template unschedwatch "$deploy/chart" --namespace unschedwatch --kube-version 1.34.0 "$@")
	{
		echo "# Rendered from deploy/chart by \"make manifests\". Set the image before you apply it."
		printf '%s\n' "$manifest" | grep -v -e '^# Source: ' -e '^ *$'
	} >"$out/$file"
}

render monitor.yaml
render monitor-reset.yaml --set reset.enabled=true --set policy=nodes
render cronjob.yaml --set mode=CronJob
