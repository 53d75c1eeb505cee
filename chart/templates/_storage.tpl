{{/*
Fails unless the ledger's claim can be bound. Otherwise an upgrade would stop the exporter, and its
successor would stay Pending. Takes the root, the claim's `name`, and `existing` if it is the user's own.
*/}}
{{- define "karpenter-audit.checkStorage" }}
{{- $namespace := .root.Release.Namespace }}
{{- $skip := "To skip this check, set ledger.checkStorage=false." }}
{{- $claim := lookup "v1" "PersistentVolumeClaim" $namespace .name }}
{{- $wanted := .root.Values.ledger.storageClass }}
{{- $has := dig "spec" "storageClassName" "" $claim }}
{{- $class := $has | default $wanted }}

{{- /* Without a cluster, as under `helm template` and Argo CD, even a list is empty of all fields. */}}
{{- if not (lookup "v1" "PersistentVolumeClaim" $namespace "") }}
{{- else if .existing }}
  {{- if not $claim }}
    {{- fail (printf "ledger.existingClaim is %q, but the namespace %s has no such PersistentVolumeClaim. %s" .name $namespace $skip) }}
  {{- end }}
{{- else if and $has $wanted (ne $has $wanted) }}
  {{- fail (printf "ledger.storageClass is %q, but the PersistentVolumeClaim %s already has the class %q, which cannot be changed. Keep that class, or delete the claim and lose its history." $wanted .name $has) }}
{{- else if not (dig "spec" "volumeName" "" $claim) }}
  {{- $names := list }}
  {{- $provisioner := "" }}
  {{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
    {{- $names = append $names .metadata.name }}
    {{- $marks := .metadata.annotations | default dict }}
    {{- $isDefault := has "true" (list (get $marks "storageclass.kubernetes.io/is-default-class") (get $marks "storageclass.beta.kubernetes.io/is-default-class")) }}
    {{- if ternary (eq .metadata.name $class) $isDefault (ne $class "") }}
      {{- $provisioner = .provisioner }}
    {{- end }}
  {{- end }}
  {{- $choices := printf "The cluster's StorageClasses are: %s." (join ", " $names | default "none") }}
  {{- if and $class (not $provisioner) }}
    {{- fail (printf "The ledger's volume needs the StorageClass %q, which does not exist. Set ledger.storageClass to one that does. %s %s" $class $choices $skip) }}
  {{- else if not $provisioner }}
    {{- fail (printf "The ledger needs a volume, but the cluster has no default StorageClass. Set ledger.storageClass or ledger.existingClaim. %s %s" $choices $skip) }}
  {{- end }}
  {{- /* Every EKS cluster has the class gp2, which works only once this add-on is installed. */}}
  {{- if has $provisioner (list "kubernetes.io/aws-ebs" "ebs.csi.aws.com") }}
    {{- if not (lookup "storage.k8s.io/v1" "CSIDriver" "" "ebs.csi.aws.com") }}
      {{- fail (printf "The StorageClass for the ledger's volume needs the EBS CSI driver, which is not installed. Install the add-on aws-ebs-csi-driver, or set ledger.storageClass to another class. %s %s" $choices $skip) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
