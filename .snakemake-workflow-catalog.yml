usage:
  mandatory-flags:
    desc: The default study is a demo. Name another with --configfile.
    flags:
  software-stack-deployment:
    conda: false
    apptainer: true
    apptainer+conda: false
  report: true
