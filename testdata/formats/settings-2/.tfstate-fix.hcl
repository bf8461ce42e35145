format_version = 2
backup_dir     = "backups"

directory "envs/*" {
  plan_args = ["-var-file=${workspace}.tfvars", "-var=name=${directory}"]
}

directory "envs/app" {
  environment "prod" {
    backend_config = ["prod.hcl"]
    plan_args      = ["-var=stage=${environment}"]
  }
  environment "test" {
    backend_config = ["path=test.tfstate"]
  }
}
