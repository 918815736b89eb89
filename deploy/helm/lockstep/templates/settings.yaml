# A Secret, since some settings take no placeholder, such as a config provider's own password.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "lockstep.name" . }}-settings
  labels:
    {{- include "lockstep.selector" . | nindent 4 }}
data:
  worker.properties: {{ include "lockstep.properties" . | b64enc }}
