project:
  type: website
  output-dir: _docs

format:
  html:
    grid: {body-width: 900px, margin-width: 200px}
    toc: true
    html-math-method: mathml  # browsers draw it themselves, so the site needs no network
    css: styles.css
    filters: [site.lua]

website:
  title: mbfpca
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    contents:
      - {text: Overview, href: index.ipynb}
      - {section: 1. The method, contents: 1_method/*}
      - {section: 2. Guides, contents: 2_guides/*}
      - {section: 3. The paper, contents: 3_paper/*}
      - section: 4. Internals
        contents:
          - {section: Estimators, contents: 4_internals/estimators/*}
          - {section: Fairness, contents: 4_internals/fairness/*}
          - {section: Manifold, contents: 4_internals/manifold/*}
          - {section: Rows, contents: 4_internals/rows/*}
          - {section: Auditing, contents: 4_internals/auditing/*}
          - {section: Reports, contents: 4_internals/reports/*}
          - {section: Basics, contents: 4_internals/*.ipynb}
      - section: 5. Tables
        contents:
          - {section: Guides, contents: 5_tables/*.ipynb}
          - {section: Columns, contents: 5_tables/internals/columns/*}
          - {section: Models, contents: 5_tables/internals/models/*}
          - {section: Reports, contents: 5_tables/internals/reports/*}
          - {section: The command line, contents: 5_tables/internals/cli/*}
          - 5_tables/internals/01_messages.ipynb
      - terms.ipynb
      - api.ipynb
      - contributing.ipynb
      - changelog.md
