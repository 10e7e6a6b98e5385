# A strategic merge patch that removes the sidecar.
spec:
  template:
    spec:
      containers:
        - name: unschedwatch
          $patch: delete
