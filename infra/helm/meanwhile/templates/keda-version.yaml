{{- /*
Before 2.19, KEDA cannot reach Temporal Cloud with an API key, and miscounts the runners that are still starting.
Its chart and its release manifests both label the definitions with their version. With no cluster there is no answer.
*/ -}}
{{- if .Values.checkKedaVersion -}}
  {{- $definition := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "scaledjobs.keda.sh" -}}
  {{- $version := dig "metadata" "labels" "app.kubernetes.io/version" "" $definition | regexFind "^v?[0-9]+\\.[0-9]+\\.[0-9]+" -}}
  {{- if and $version (semverCompare "<2.19.0" $version) -}}
    {{- fail (printf "Meanwhile needs KEDA 2.19 or later, and this cluster has %s. Upgrade KEDA, or set checkKedaVersion=false. See docs/deployment.md." $version) -}}
  {{- end -}}
{{- end -}}
