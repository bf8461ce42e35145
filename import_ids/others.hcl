# Import ids of GitHub, Helm and PostgreSQL resources, from the documentation of the integrations/github,
# hashicorp/helm and cyrilgdn/postgresql providers.

import_id "github_actions_variable" {
  form = "REPOSITORY:NAME"
  id   = "${self.repository}:${self.variable_name}"
}

import_id "github_branch" {
  form = "REPOSITORY:BRANCH"
  id   = "${self.repository}:${self.branch}"
}

import_id "github_branch_default" {
  form = "REPOSITORY"
  id   = self.repository
}

import_id "github_repository" {
  form = "NAME"
  id   = self.name
}

import_id "github_repository_collaborator" {
  form = "REPOSITORY:USER"
  id   = "${self.repository}:${self.username}"
}

import_id "github_repository_webhook" {
  form = "REPOSITORY/ID"
  id   = "${self.repository}/${self.id}"
}

import_id "github_team" {
  form = "TEAM_ID"
}

import_id "github_team_membership" {
  form = "TEAM_ID:USER"
  id   = "${self.team_id}:${self.username}"
}

import_id "github_team_repository" {
  form = "TEAM_ID:REPOSITORY"
  id   = "${self.team_id}:${self.repository}"
}

import_id "helm_release" {
  form = "NAMESPACE/NAME"
  id   = "${self.namespace}/${self.name}"
}

import_id "postgresql_database" {
  form = "NAME"
  id   = self.name
}

import_id "postgresql_extension" {
  form = "DATABASE.NAME"
  id   = "${self.database}.${self.name}"
}

import_id "postgresql_role" {
  form = "NAME"
  id   = self.name
}

import_id "postgresql_schema" {
  form = "DATABASE.NAME"
  id   = "${self.database}.${self.name}"
}
